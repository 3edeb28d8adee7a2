"""The learning rate as a function of the epoch and the update."""

import math

from dtcore.config import Settings


def learning_rate(settings: Settings, epoch: int) -> float:
    """Return the learning rate of `epoch`, which is counted from 0."""
    lr = settings.lr
    if epoch + 1 < settings.warmup_epochs:
        lr *= 1 - math.exp(-(epoch + 1) / settings.warmup_epochs)
    if settings.scheduler == "step":
        lr *= settings.lr_factor ** sum(epoch >= m for m in settings.lr_milestones)
    elif settings.scheduler == "cosine":
        lr *= (1 + math.cos(math.pi * epoch / settings.epochs)) / 2
    return lr


def warmup_factor(settings: Settings, updates_done: int) -> float:
    """Return the fraction of the epoch's learning rate that the next update uses."""
    return min(1.0, (updates_done + 1) / max(1, settings.warmup_updates))
