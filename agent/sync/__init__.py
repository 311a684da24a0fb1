"""Mirroring Notion into the corpus."""
