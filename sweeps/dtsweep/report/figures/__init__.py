"""The report's figures: the data of each kind, and how they are drawn."""
