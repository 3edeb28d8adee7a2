"""The results folder and the data folder: their records, their ids, and each trial's state."""
