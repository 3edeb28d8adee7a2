"""Copying runs' records to where people already look. `feed` says what is new to each logger."""
