"""Sections of pages, the keyword and vector indexes over them, and database rows."""
