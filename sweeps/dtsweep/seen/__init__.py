"""Finds the test examples that a run has already seen: in training, validation or a search."""
