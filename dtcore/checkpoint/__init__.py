"""The file that holds a run's whole state, and the migration of its earlier formats."""

from dtcore.checkpoint.format import Checkpoint

__all__ = ["Checkpoint"]
