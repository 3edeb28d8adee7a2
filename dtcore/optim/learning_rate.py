"""The learning rate as a function of the epoch and the update."""

import math

from dtcore.config import Settings


def learning_rate(settings: Settings, epoch: int) -> float:
    """The rate throughout `epoch`, counted from 0."""
    rate = settings.lr
    if epoch + 1 < settings.warmup_epochs:
        rate *= 1 - math.exp(-(epoch + 1) / settings.warmup_epochs)
    if settings.scheduler == "step":
        rate *= settings.lr_factor ** sum(epoch >= m for m in settings.lr_milestones)
    elif settings.scheduler == "cosine":
        rate *= (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
    return rate


def warmed_up(settings: Settings, updates_done: int) -> float:
    """The share of the epoch's rate that the next update takes."""
    return min(1.0, (updates_done + 1) / max(1, settings.warmup_updates))
