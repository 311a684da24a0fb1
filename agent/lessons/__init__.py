"""The data recipe: passages, questions, the writer, replay and their mixture."""
