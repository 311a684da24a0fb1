"""Finds passages, asks the model, and checks the answer against the pages."""
