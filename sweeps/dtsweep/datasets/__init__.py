"""Data sets on disk: imported ones, and generated examples kept for reuse."""
