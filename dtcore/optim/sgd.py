"""Stochastic gradient descent with momentum."""

from typing import Annotated, Any

import torch

from dtcore.config import Settings
from dtcore.config.declaration import About
from dtcore.config.settings import Part

Momentum = Annotated[
    float | None, About("`null` is 0.9 for SGD, and 0.95 for Muon.", ge=0, lt=1, added=True)
]
DEFAULT_MOMENTUM = 0.9


class SGD(Part, torch.optim.SGD):
    def __init__(self, groups: list[dict[str, Any]], decay: float, momentum: Momentum = None):
        momentum = DEFAULT_MOMENTUM if momentum is None else momentum
        super().__init__(groups, weight_decay=decay, momentum=momentum, fused=can_be_fused(groups))
        zero_momentum(self)  # Fused SGD needs all the buffers, even of weights without a gradient.

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {"momentum": None} if settings.momentum == DEFAULT_MOMENTUM else {}


def can_be_fused(groups: list[dict[str, Any]]) -> bool:
    """torch's fused kernels take only real numbers, and do not check for gaps in their memory."""
    return all(
        not weight.is_complex()
        and (weight.is_contiguous() or weight.is_contiguous(memory_format=torch.channels_last))
        for group in groups
        for weight in group["params"]
    )


def zero_momentum(optimizer: torch.optim.Optimizer) -> None:
    for group in optimizer.param_groups:
        for weight in group["params"]:
            optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
