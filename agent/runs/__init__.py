"""Run folders, their events, and the current model."""
