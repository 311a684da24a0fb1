"""The stages of a run, in order: sync, train, exam, promote."""
