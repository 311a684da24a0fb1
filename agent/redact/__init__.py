"""Finding secrets, and taking them out of pages."""
