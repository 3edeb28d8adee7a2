"""Expanding a spec into cells, checking each cell, and giving its runs and tests their ids."""
