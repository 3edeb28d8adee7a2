"""Progressive loss (Bansal et al. 2022, Algorithm 1), for a net that takes a set number of steps.

The loss is `(1 - alpha) * full + alpha * progressive`. A term whose weight is 0 is not computed.
"""

from collections.abc import Iterator
from typing import NamedTuple

from numpy.random import BitGenerator

from dtcore.lazy import Network, Tensor, torch
from dtcore.methods.base import WITH_GRADIENT, Answer, Batch, Loss, Method
from dtcore.problems import problem_of
from dtcore.states import State, each_part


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
        return self.both_terms(network, batch, self.unroll(batch), 1 - self.settings.alpha)

    def unroll(self, batch: Batch) -> Unroll:
        return self.fixed_unroll or Unroll.draw(self.settings.max_iters, batch.stream)

    def both_terms(
        self, network: Network, batch: Batch, unroll: Unroll, full: float, prefix: State = None
    ) -> Loss:
        """`full` weighs the term after `max_iters`. `prefix` is the state after `n`, if known."""
        alpha, (n, k) = self.settings.alpha, unroll
        state, context = network.start(batch.inputs)
        begun, done = [state], 0
        if n > 0 and prefix is None:
            # Both terms begin with the same n iterations. Only the full one needs their graph.
            with torch.set_grad_enabled(full > 0):
                begun, done = self._path(network, begun, context, 0, n), n
            prefix = each_part(torch.Tensor.detach, begun[-1])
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

    def cross_entropy(self, logits: Tensor, batch: Batch) -> Tensor:
        """The mean over scored positions."""
        losses = torch.nn.functional.cross_entropy(
            logits, batch.targets, reduction="none", label_smoothing=self.settings.label_smoothing
        )
        scored = problem_of(self.settings).counted_positions(batch.inputs, batch.targets)
        return losses.mean() if scored is None else (losses * scored).sum() / scored.sum()

    def answers(self, network: Network, batch: Batch, first: int, last: int) -> Iterator[Answer]:
        state, context = network.start(batch.inputs)
        state = network.advance(state, context, 0, first - 1)
        for done in range(first - 1, last):
            state = network.step(state, context, done)
            yield Answer(
                network.read(state), batch.inputs.new_full((len(batch.inputs), 1), done + 1)
            )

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
