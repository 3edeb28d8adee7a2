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
from dtcore.methods.base import Answer, Batch, Loss, Method
from dtcore.networks import Network
from dtcore.networks.states import State, map_state

Alpha = Annotated[float, About("Weight of the progressive term of the loss.", ge=0, le=1)]


def refuse_on_tokens(alpha: float, settings: Settings) -> None:
    if alpha > 0:
        cause = f"is {alpha:g}, but {settings.model} has no progressive loss."
        raise SettingError("alpha", f"{cause} Use 0.")


class Unroll(NamedTuple):
    """The progressive term's iterations: `n` without gradient, then `k` with."""

    n: int
    k: int

    @classmethod
    def draw(cls, max_iters: int, stream: BitGenerator) -> "Unroll":
        n = stream.random_raw() % max_iters
        return cls(n, 1 + stream.random_raw() % (max_iters - n))

    @classmethod
    def typical(cls, max_iters: int) -> "Unroll":
        """About the mean of the draws."""
        return cls((max_iters - 1) // 2, (max_iters + 3) // 4)


class Progressive(Method):
    fixed_unroll: Unroll | None = None
    """When it is set, every batch takes it in place of a drawn one."""

    @inheritable
    def __init__(self, settings: Settings, alpha: Alpha = 0.0) -> None:
        super().__init__(settings)
        self._alpha = alpha
        if self._in_tokens:
            refuse_on_tokens(alpha, settings)

    def loss(self, network: Network, batch: Batch) -> Loss:
        return self.both_terms(network, batch, self.unroll(batch), 1 - self._alpha)

    def unroll(self, batch: Batch) -> Unroll:
        return self.fixed_unroll or Unroll.draw(self.settings.max_iters, batch.stream)

    def both_terms(
        self, network: Network, batch: Batch, unroll: Unroll, full: float, prefix: State = None
    ) -> Loss:
        """`full` weighs the term after `max_iters`. `prefix` is the state after `n`, if known."""
        alpha, (n, k) = self._alpha, unroll
        state, context = network.start(batch.inputs)
        begun, done = [state], 0
        if n > 0 and prefix is None:
            # Both terms begin with the same n iterations. Only the full one needs their graph.
            with torch.set_grad_enabled(full > 0):
                begun, done = self._path(network, begun, context, 0, n), n
            prefix = map_state(torch.Tensor.detach, begun[-1])
            if not full:
                torch.clear_autocast_cache()  # Weights that were cast without a graph lead nowhere.
        total, terms = batch.inputs.new_zeros(()), dict[str, Tensor]()
        ways = (
            (full, begun, done, self.settings.max_iters - done),
            (alpha, [prefix if n else state], n, k),
        )
        for weight, first, before, count in (way for way in ways if way[0]):
            states = self._path(network, first, context, before, count)
            logits = network.read(states[-1])
            loss = self.with_extra_terms(self.cross_entropy(logits, batch), states, logits, batch)
            total = total + weight * loss.total
            terms |= {name: terms.get(name, 0) + weight * term for name, term in loss.terms.items()}
        return Loss(total, terms)

    def _path(
        self, network: Network, states: list[State], context: State, done: int, count: int
    ) -> list[State]:
        """`states`, and `count` more. Where nothing would read them, only the last is kept."""
        if not (self.adds_terms and torch.is_grad_enabled()):
            return [network.advance(states[-1], context, done, count)]
        path = list(states)
        for iteration in range(done, done + count):
            path.append(network.iterate(path[-1], context, iteration))
        return path

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        state, context = network.start(batch.inputs)
        state = network.advance(state, context, 0, first - 1)
        for done in range(first - 1, last):
            state = network.step(state, context, done)
            yield Answer(
                network.read(state), batch.inputs.new_full((len(batch.inputs), 1), done + 1)
            )
