"""Progressive loss (Bansal et al. 2022, Algorithm 1), without the work that it does not need."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dtcore.config import Settings
from dtcore.networks import Network
from dtcore.problems import PROBLEMS


class Unroll(NamedTuple):
    """The progressive term's iterations: `n` without gradient, then `k` with."""

    n: int
    k: int

    @classmethod
    def draw(cls, max_iters: int, stream: np.random.BitGenerator) -> "Unroll":
        n = stream.random_raw() % max_iters
        return cls(n, 1 + stream.random_raw() % (max_iters - n))


def training_loss(
    network: Network, settings: Settings, inputs: Tensor, targets: Tensor, unroll: Unroll
) -> Tensor:
    """`(1 - alpha) * full + alpha * progressive`. A term whose weight is 0 is not computed."""
    alpha, (n, k) = settings.alpha, unroll
    scored = PROBLEMS[settings.problem].scored(inputs)

    def cross_entropy(state: Tensor) -> Tensor:
        losses = functional.cross_entropy(network.read(state), targets, reduction="none")
        return losses.mean() if scored is None else (losses * scored).sum() / scored.sum()

    state, context = network.start(inputs)
    if n > 0:
        # Both terms begin with the same n iterations. Only the full one needs their graph.
        with torch.set_grad_enabled(alpha < 1):
            state = network.advance(state, context, 0, n)
        if alpha == 1:
            torch.clear_autocast_cache()  # Weights that were cast without a graph lead nowhere.

    loss = inputs.new_zeros(())
    if alpha < 1:
        full = network.advance(state, context, n, settings.max_iters - n)
        loss = loss + (1 - alpha) * cross_entropy(full)
    if alpha > 0:
        progressive = network.advance(state.detach() if n > 0 else state, context, n, k)
        loss = loss + alpha * cross_entropy(progressive)
    return loss
