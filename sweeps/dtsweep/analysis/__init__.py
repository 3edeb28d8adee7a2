"""Statistics over seeds, comparisons and tables, all computed from stored results."""
