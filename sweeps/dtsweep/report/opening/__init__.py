"""The sentences with which a report opens. `summary.py` puts them together."""
