"""Stochastic gradient descent with momentum."""

from typing import Annotated, Any

import torch

from dtcore.config import Settings
from dtcore.config.declaration import About
from dtcore.config.settings import Part

Momentum = Annotated[
    float | None, About("`null` is 0.9 for SGD, and 0.95 for Muon.", ge=0, lt=1, added=True)
]
USUAL = 0.9


class SGD(Part, torch.optim.SGD):
    def __init__(self, groups: list[dict[str, Any]], decay: float, momentum: Momentum = None):
        momentum = USUAL if momentum is None else momentum
        super().__init__(groups, weight_decay=decay, momentum=momentum, fused=True)
        start_at_rest(self)  # Fused, it cannot start one weight's momentum later than another's.

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {"momentum": None} if settings.momentum == USUAL else {}


def start_at_rest(optimizer: torch.optim.Optimizer) -> None:
    for weight in (each for group in optimizer.param_groups for each in group["params"]):
        optimizer.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
