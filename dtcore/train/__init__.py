"""Training one network. Start with `loop.py`, and then read `update.py`."""

from dtcore.train.loop import train

__all__ = ["train"]
