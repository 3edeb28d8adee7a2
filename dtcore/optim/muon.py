"""Muon (Jordan et al. 2024): momentum whose singular values are all brought to about 1.

torch's own takes no kernels, and iterates in bfloat16, which most CPUs emulate very slowly.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.settings import Part
from dtcore.optim.sgd import Momentum, start_at_rest

USUAL = 0.95
STEP_SIZE = 0.2
"""An entry's root mean square step, over the rate. It is about AdamW's (arXiv 2502.16982)."""


class Muon(Part, torch.optim.Optimizer):
    """A kernel is a matrix with a row for each output, and a vector is one row."""

    def __init__(self, groups: list[dict[str, Any]], decay: float, momentum: Momentum = None):
        super().__init__(groups, {"lr": 0.0, "weight_decay": decay})
        self.momentum = USUAL if momentum is None else momentum
        start_at_rest(self)

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {"momentum": None} if settings.momentum == USUAL else {}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            alike = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    alike[weight.shape].append(weight)
            for weights in alike.values():
                self._move(weights, group["lr"], group["weight_decay"])

    def _move(self, weights: list[Tensor], rate: float | Tensor, decay: float) -> None:
        ahead = torch.stack([self._look_ahead(weight) for weight in weights])
        rows = ahead.shape[1] if ahead.dim() > 2 else 1
        matrices = ahead.reshape(len(ahead), rows, -1)
        steps = orthogonalised(matrices) * (rate * STEP_SIZE * math.sqrt(max(matrices.shape[1:])))
        for weight, step in zip(weights, steps, strict=True):
            weight.mul_(1 - rate * decay).sub_(step.reshape(weight.shape))

    def _look_ahead(self, weight: Tensor) -> Tensor:
        """Nesterov's momentum."""
        assert weight.grad is not None
        momentum: Tensor = self.state[weight]["momentum_buffer"].lerp_(
            weight.grad, 1 - self.momentum
        )
        return weight.grad.lerp(momentum, self.momentum)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Five steps of the paper's Newton-Schulz iteration, on `[count, rows, columns]`."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    norms = torch.linalg.matrix_norm(matrices, keepdim=True)
    scaled: Tensor = matrices / norms.clamp(min=1e-12)
    for _ in range(5):
        gram = scaled @ scaled.mT
        odd_powers = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
        scaled = scaled.baddbmm(odd_powers, scaled, beta=3.4445)
    return scaled
