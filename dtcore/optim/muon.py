"""Muon (Jordan et al. 2024): momentum whose singular values are all brought to about 1.

torch's Muon refuses convolution kernels, and uses bfloat16, which most CPUs emulate very slowly.
"""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.settings import Part
from dtcore.optim.sgd import Momentum, zero_momentum

DEFAULT_MOMENTUM = 0.95
STEP_SIZE = 0.2
"""The RMS of a step divided by the learning rate, which matches AdamW's (arXiv 2502.16982)."""


class Muon(Part, torch.optim.Optimizer):
    """Treats a kernel as a matrix with a row for each output channel, and a vector as one row."""

    def __init__(self, groups: list[dict[str, Any]], decay: float, momentum: Momentum = None):
        super().__init__(groups, {"lr": 0.0, "weight_decay": decay})
        self.momentum = DEFAULT_MOMENTUM if momentum is None else momentum
        zero_momentum(self)

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {"momentum": None} if settings.momentum == DEFAULT_MOMENTUM else {}

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape, weight.dtype].append(weight)
            for weights in by_shape.values():
                self._update(weights, group["lr"], group["weight_decay"])

    def _update(self, weights: list[Tensor], lr: float | Tensor, decay: float) -> None:
        directions = torch.stack([self._nesterov_direction(weight) for weight in weights])
        rows = directions.shape[1] if directions.dim() > 2 else 1
        matrices = directions.reshape(len(directions), rows, -1)
        steps = orthogonalised(matrices) * (lr * STEP_SIZE * math.sqrt(max(matrices.shape[1:])))
        for weight, step in zip(weights, steps, strict=True):
            weight.mul_(1 - lr * decay).sub_(step.reshape(weight.shape))

    def _nesterov_direction(self, weight: Tensor) -> Tensor:
        assert weight.grad is not None
        buffer = self.state[weight]["momentum_buffer"].lerp_(weight.grad, 1 - self.momentum)
        return weight.grad.lerp(buffer, self.momentum)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Take five steps of the paper's Newton-Schulz iteration, on `[count, rows, columns]`."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    norms = torch.linalg.matrix_norm(matrices, keepdim=True)
    scaled: Tensor = matrices / norms.clamp(min=1e-12)
    for _ in range(5):
        gram = scaled @ scaled.mH
        odd_powers = gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315)
        scaled = scaled.baddbmm(odd_powers, scaled, beta=3.4445)
    return scaled
