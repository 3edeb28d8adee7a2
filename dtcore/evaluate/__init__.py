"""Testing a trained network. `loop.py` measures its accuracy at every iteration."""

from dtcore.config.evaluation import Restarts
from dtcore.evaluate.loop import evaluate

__all__ = ["Restarts", "evaluate"]
