"""Progressive loss (Bansal et al. 2022, Algorithm 1), for a net that takes a set number of steps.

The loss is `(1 - alpha) * full + alpha * progressive`. A term whose weight is 0 is not computed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from numpy.random import BitGenerator

from dtcore.lazy import Network, Tensor, torch
from dtcore.methods.base import WITH_GRADIENT, Answer, Batch, Loss, Method
from dtcore.problems import problem_of


class Unroll(NamedTuple):
    """The progressive term's iterations: `n` without gradient, then `k` with."""

    n: int
    k: int

    @classmethod
    def draw(cls, max_iters: int, stream: BitGenerator) -> "Unroll":
        n = stream.random_raw() % max_iters
        return cls(n, 1 + stream.random_raw() % (max_iters - n))


class Progressive(Method):
    fixed_unroll: Unroll | None = None
    """When it is set, every batch takes it in place of a drawn one."""

    def loss(self, network: Network, batch: Batch) -> Loss:
        return Loss(self.terms(network, batch, self.unroll(batch), 1 - self.settings.alpha))

    def unroll(self, batch: Batch) -> Unroll:
        return self.fixed_unroll or Unroll.draw(self.settings.max_iters, batch.stream)

    def terms(
        self,
        network: Network,
        batch: Batch,
        unroll: Unroll,
        full: float,
        prefix: Tensor | None = None,
    ) -> Tensor:
        """`full` weighs the term after `max_iters`. `prefix` is the state after `n`, if known."""
        alpha, (n, k), loss = self.settings.alpha, unroll, batch.inputs.new_zeros(())
        (state, context), done = network.start(batch.inputs), 0
        if n > 0 and prefix is None:
            # Both terms begin with the same n iterations. Only the full one needs their graph.
            with torch.set_grad_enabled(full > 0):
                state, done = network.advance(state, context, 0, n), n
            prefix = state.detach()
            if not full:
                torch.clear_autocast_cache()  # Weights that were cast without a graph lead nowhere.
        if full:
            end = network.advance(state, context, done, self.settings.max_iters - done)
            loss = loss + full * self.cross_entropy(network.read(end), batch)
        if alpha > 0:
            end = network.advance(state if prefix is None or n == 0 else prefix, context, n, k)
            loss = loss + alpha * self.cross_entropy(network.read(end), batch)
        return loss

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """The mean over scored positions."""
        losses = torch.nn.functional.cross_entropy(
            logits, batch.targets, reduction="none", label_smoothing=self.settings.label_smoothing
        )
        scored = problem_of(self.settings).scored(batch.inputs)
        return losses.mean() if scored is None else (losses * scored).sum() / scored.sum()

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        state, context = network.start(batch.inputs)
        state = network.advance(state, context, 0, first - 1)
        for done in range(first - 1, last):
            state = network.step(state, context, done)
            yield Answer(network.read(state), batch.inputs.new_full((len(state), 1), done + 1))

    def update_cost(self, step: float, head: float) -> float:
        alpha, full = self.settings.alpha, super().update_cost(step, head)
        if alpha in (0, 1):
            return self.term_cost(step, head) if alpha else full
        return full + self.term_cost(step, head) - self._mean_unroll().n * step  # n is shared.

    def term_cost(self, step: float, head: float) -> float:
        """The mean cost of the progressive term alone."""
        n, k = self._mean_unroll()
        return n * step + WITH_GRADIENT * (k * step + head)

    def make_typical(self, network: Network) -> None:
        self.fixed_unroll = self._mean_unroll()

    def _mean_unroll(self) -> Unroll:
        return Unroll((self.settings.max_iters - 1) // 2, (self.settings.max_iters + 3) // 4)
