"""Searches that read their scores from a table in place of training: ours, and its rivals."""
