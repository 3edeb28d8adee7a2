"""The optimizers, and the learning rate as a function of the epoch."""

import math
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.networks import Network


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


def build_optimizer(network: Network, settings: Settings) -> torch.optim.Optimizer:
    """An optimizer with a group for the recurrent block, which `lr_throttle` slows."""
    recurrent = network.recurrent_parameters()
    in_block = set(recurrent)
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in in_block], "divisor": 1},
        {"params": recurrent, "divisor": settings.max_iters if settings.lr_throttle else 1},
    ]
    shared: dict[str, Any] = {"weight_decay": settings.weight_decay, "foreach": True}
    match settings.optimizer:
        case "adam":
            return torch.optim.Adam(groups, **shared)
        case "adamw":
            return torch.optim.AdamW(groups, **shared)
        case "radam":
            return torch.optim.RAdam(groups, **shared)
        case "sgd":
            return torch.optim.SGD(groups, momentum=0.9, **shared)
    raise ValueError(f"{settings.optimizer!r} is not an optimizer.")


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = rate / group["divisor"]
