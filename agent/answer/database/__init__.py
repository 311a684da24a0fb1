"""Questions that are answered by querying a database or a table."""
