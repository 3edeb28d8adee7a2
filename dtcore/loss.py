"""Progressive loss (Bansal et al. 2022, Algorithm 1), without the work that it does not need."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dtcore.config import Settings
from dtcore.halting import Thought
from dtcore.networks import Network
from dtcore.problems import problem_of


class Unroll(NamedTuple):
    """The progressive term's iterations: `n` without gradient, then `k` with."""

    n: int
    k: int

    @classmethod
    def draw(cls, max_iters: int, stream: np.random.BitGenerator) -> "Unroll":
        n = stream.random_raw() % max_iters
        return cls(n, 1 + stream.random_raw() % (max_iters - n))


def training_loss(
    network: Network,
    settings: Settings,
    inputs: Tensor,
    targets: Tensor,
    unroll: Unroll,
    thought: Thought | None = None,
    tau: float = 0.0,
    prefix: Tensor | None = None,
) -> Tensor:
    """`(1 - alpha) * full + alpha * progressive + tau * ponder`, less the terms whose weight is 0.

    `full` reads the `thought` if there is one, and else the state after `max_iters` iterations.
    `prefix` is the state after `n` iterations, if the caller already has it.
    """
    alpha, (n, k) = settings.alpha, unroll
    scored = problem_of(settings).scored(inputs)

    def cross_entropy(logits: Tensor) -> Tensor:
        losses = functional.cross_entropy(
            logits, targets, reduction="none", label_smoothing=settings.label_smoothing
        )
        if scored is None:
            return losses.mean()
        return (losses * scored).sum() / (len(inputs) if settings.recurrent else scored.sum())

    loss = inputs.new_zeros(())
    if thought:
        loss = (1 - alpha) * cross_entropy(thought.logits) + tau * thought.ponder.sum(1).mean()
        if alpha == 0:
            return loss

    unrolls_fully = alpha < 1 and not thought
    (state, context), done = network.start(inputs), 0
    if n > 0 and prefix is None:
        # Both terms begin with the same n iterations. Only the full one needs their graph.
        with torch.set_grad_enabled(unrolls_fully):
            state, done = network.advance(state, context, 0, n), n
        prefix = state.detach()
        if not unrolls_fully:
            torch.clear_autocast_cache()  # Weights that were cast without a graph lead nowhere.

    if unrolls_fully:
        full = network.advance(state, context, done, settings.max_iters - done)
        loss = loss + (1 - alpha) * cross_entropy(network.read(full))
    if alpha > 0:
        progressive = network.advance(state if prefix is None or n == 0 else prefix, context, n, k)
        loss = loss + alpha * cross_entropy(network.read(progressive))
    return loss
