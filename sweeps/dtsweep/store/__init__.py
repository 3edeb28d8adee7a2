"""The results folder: its records, the ids that name them, and each trial's state."""
