"""Progressive loss (Bansal et al. 2022, Algorithm 1), for a net that takes a set number of steps.

The loss is `(1 - alpha) * full + alpha * progressive`. A term whose weight is 0 is not computed.
"""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import torch
from numpy.random import BitGenerator
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.declaration import About, SettingError, inheritable
from dtcore.methods.base import Answer, Batch, Loss, Method, run_steps
from dtcore.networks import Network
from dtcore.networks.states import State, map_state

Alpha = Annotated[float, About("Weight of the progressive term of the loss.", ge=0, le=1)]


def require_zero_alpha(alpha: float, settings: Settings) -> None:
    if alpha > 0:
        cause = f"is {alpha:g}, but {settings.model} has no progressive loss."
        raise SettingError("alpha", f"{cause} Use 0.")


class Unroll(NamedTuple):
    """The progressive term's iterations: `n` without gradient, then `k` with gradient."""

    n: int
    k: int

    @classmethod
    def draw(cls, max_iters: int, stream: BitGenerator) -> "Unroll":
        n = stream.random_raw() % max_iters
        return cls(n, 1 + stream.random_raw() % (max_iters - n))

    @classmethod
    def typical(cls, max_iters: int) -> "Unroll":
        """Return roughly the mean of `draw`."""
        return cls((max_iters - 1) // 2, (max_iters + 3) // 4)


class Progressive(Method):
    fixed_unroll: Unroll | None = None
    """Set this to give every batch the same unroll, as timings do."""

    @inheritable
    def __init__(self, settings: Settings, alpha: Alpha = 0.0) -> None:
        super().__init__(settings)
        self._alpha = alpha
        if self._is_sequence:
            require_zero_alpha(alpha, settings)

    def loss(self, network: Network, batch: Batch) -> Loss:
        return self.both_terms(network, batch, self.unroll(batch), 1 - self._alpha)

    def unroll(self, batch: Batch) -> Unroll:
        return self.fixed_unroll or Unroll.draw(self.settings.max_iters, batch.stream)

    def both_terms(
        self, network: Network, batch: Batch, unroll: Unroll, full: float, prefix: State = None
    ) -> Loss:
        """Return `full` times the loss after `max_iters`, plus `alpha` times the progressive loss.

        `prefix` is the state after `n` iterations, if the caller has already computed it.
        """
        n, k = unroll
        first_state, context = network.start(batch.inputs)
        shared_states, done = [first_state], 0
        if n == 0:
            prefix = first_state
        elif prefix is None:
            # Both terms begin with the same n iterations. Only the full term needs their graph.
            with torch.set_grad_enabled(full > 0):
                shared_states, done = self._extend(network, shared_states, context, range(n)), n
            prefix = map_state(Tensor.detach, shared_states[-1])
            if not full:
                torch.clear_autocast_cache()  # Weights cast without a graph would get no gradient.

        total, terms = batch.inputs.new_zeros(()), dict[str, Tensor]()
        for weight, earlier_states, span in (
            (full, shared_states, range(done, self.settings.max_iters)),
            (self._alpha, [prefix], range(n, n + k)),
        ):
            if not weight:
                continue
            states = self._extend(network, earlier_states, context, span)
            logits = network.read(states[-1])
            loss = self.with_extra_terms(self.cross_entropy(logits, batch), states, logits, batch)
            total = total + weight * loss.total
            terms |= {name: terms.get(name, 0) + weight * term for name, term in loss.terms.items()}
        return Loss(total, terms)

    def _extend(
        self, network: Network, states: list[State], context: State, span: range
    ) -> list[State]:
        """Continue from the last state. Return all the states only if `extra_terms` needs them."""
        every = self._has_extra_terms and torch.is_grad_enabled()
        later_states = run_steps(network, states[-1], context, span, every)
        return states + later_states if every else later_states

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        state, context = network.start(batch.inputs)
        state = network.advance(state, context, 0, first - 1)
        for done in range(first - 1, last):
            state = network.step(state, context, done)
            steps = batch.inputs.new_full((len(batch.inputs), 1), done + 1)
            yield Answer(network.read(state), steps)
