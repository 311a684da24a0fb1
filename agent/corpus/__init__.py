"""The folder of pages: reading, mirroring, importing, excluding and redacting."""
