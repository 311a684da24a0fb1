"""Batches, the step, the loop and checkpoints. Knows tokens, not pages."""
