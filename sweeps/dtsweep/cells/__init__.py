"""Expand a spec into cells, check each cell, and give its runs and tests their ids."""
