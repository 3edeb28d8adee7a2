"""Testing with several noisy runs of each example, of which one gives the answer.

The runs go one after another. At each iteration, a run gets a merit without the targets, and only
the counts of the best so far are kept. So memory does not follow the number of runs.
"""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from dtcore.config import Restarts
from dtcore.methods import Answer
from dtcore.networks import Network
from dtcore.results import Curve, Restarted
from dtcore.scoring import by_example, drifts, sureness
from dtcore.states import State, each_part
from dtcore.tally import Answering, Tally

STEADY_OVER = 3
"""`steadiest` goes by how far the logits moved in this many iterations."""
BALLOT = 64
"""The different answers that a vote keeps count of. A further one replaces that with the fewest."""


class RestartedTally(Tally):
    def __init__(self, network: Network, restarts: Restarts, *of_tally: Any) -> None:
        super().__init__(*of_tally)
        self.network, self.restarts = network, restarts
        counts = {2**n for n in range(restarts.count.bit_length())} | {restarts.count}
        self.by_count = {count: self.sums.new_zeros(len(self.sums), 3) for count in sorted(counts)}
        """For each iteration: examples solved, wrong positions, and those that any run solved."""

    def add(self, inputs: Tensor, targets: Tensor, answering: Answering) -> None:
        scored = self.problem.counted_positions(inputs, targets)
        ballot = _Ballot(len(self.sums), inputs) if self.restarts.choose == "vote" else None
        for run in range(self.restarts.count):
            with noisy(self.network, self.restarts, seed=run + 1_000_003 * self.examples):
                own, merit, digests = self._one_run(inputs, targets, scored, answering())
            merit = merit.nan_to_num(-math.inf) + (ballot.votes(digests) if ballot else 0)
            if not run:
                best, top, ever = own, merit, own[..., 0]
            best, top = torch.where((merit > top)[..., None], own, best), top.maximum(merit)
            ever = ever.maximum(own[..., 0])
            if run + 1 in self.by_count:
                self.by_count[run + 1] += torch.cat([best[..., :2], ever[..., None]], 2).sum(dim=1)
        self.sums += best[..., :-1].sum(dim=1)
        wrong = best[..., 1].long()
        self.end_batch(inputs, targets, wrong[self.compared_read], wrong[-1], best[-1, :, -1] > 0)

    def _one_run(
        self, inputs: Tensor, targets: Tensor, scored: Tensor | None, given: Iterator[Answer]
    ) -> list[Tensor]:
        """By iteration and example: the measures and then the drift, the merit, and the answer."""
        problem, reads, count = self.problem, len(self.sums), len(inputs)
        own = self.sums.new_zeros(reads, count, self.sums.shape[1] + 1)
        merit, digests = own.new_zeros(reads, count), own.new_zeros(reads, count, dtype=torch.long)
        counted = by_example(torch.ones_like(targets) if scored is None else scored) != 0
        weights = torch.randint(
            2**62, counted.shape[1:], generator=torch.Generator().manual_seed(0)
        )
        weights, recent = weights.to(inputs.device) * counted, deque[Tensor](maxlen=STEADY_OVER)
        before = earlier = None
        for read, answer in enumerate(given):
            logits, predicted = answer.logits, problem.predict(answer.logits, inputs)
            wrong = problem.wrong_positions(predicted, inputs, targets)
            for column, part in enumerate(self.measures(inputs, targets, answer, wrong)):
                own[read, :, column] = by_example(part).sum(dim=1)
            if self.restarts.choose == "steadiest":
                moved = logits - (logits if before is None else before)
                recent.append(by_example(moved.reshape(count, -1, counted.shape[1]).norm(dim=1)))
                by_position, before = -torch.stack([*recent]).sum(dim=0), logits.clone()
            else:
                by_position = sureness(problem, logits.double())  # In float32, many would tie at 1.
            merit[read] = (by_position * counted).sum(dim=1) / counted.sum(dim=1).clamp(min=1) / 2
            if self.restarts.choose == "vote":
                digests[read] = (by_example(predicted).long() * weights).sum(dim=1)
            if read == self.compared_read:
                earlier = logits.clone()
        self.most_steps = max(self.most_steps, int(answer.steps.max()))
        own[read, :, -1] = drifts(problem, logits if earlier is None else earlier, logits, scored)
        for each in (own, merit, digests):  # Every example may have stopped.
            each[read + 1 :] = each[read]
        return [own, merit, digests]

    def curve(self, halts: bool, changing: bool) -> Curve:
        def result(count: int, sums: Tensor) -> Restarted:
            solved, wrong, ever = sums.T.tolist()
            by_position = [1 - each / max(1, self.positions) for each in wrong]
            accuracy, ceiling = ([n / self.examples for n in own] for own in (solved, ever))
            if self.problem.scores_each_token:
                accuracy, ceiling = by_position, []
            return Restarted(count, accuracy, by_position, ceiling)

        results = tuple(result(*each) for each in self.by_count.items())
        return replace(super().curve(halts, changing), by_restarts=results)


class _Ballot:
    """How often each whole answer was given, by iteration and example."""

    def __init__(self, reads: int, inputs: Tensor) -> None:
        self.answers = inputs.new_zeros((reads, len(inputs), BALLOT), dtype=torch.long)
        self.counts = torch.zeros_like(self.answers, dtype=torch.int32)

    def votes(self, digests: Tensor) -> Tensor:
        """Count these answers, and return the votes that each now has."""
        same = self.answers == digests[..., None]
        place = torch.where(same, -1, self.counts).argmin(dim=2, keepdim=True)
        votes = self.counts.gather(2, place) * same.gather(2, place) + 1
        self.answers.scatter_(2, place, digests[..., None])
        self.counts.scatter_(2, place, votes)
        return votes[..., 0]


@contextmanager
def noisy(network: Network, restarts: Restarts, seed: int) -> Iterator[None]:
    """Within this, the net adds noise to its own states, so that it does under every method."""
    source, start, step = torch.Generator().manual_seed(seed), network.start, network.step

    def shaken(part: Tensor) -> Tensor:
        if not part.is_floating_point():
            return part
        return part + restarts.noise * torch.randn(part.shape, generator=source).to(part)

    def noisy_start(inputs: Tensor) -> tuple[State, State]:
        source.manual_seed(seed)  # A sequence is started again for each cap, as the same run.
        state, context = start(inputs)
        return each_part(shaken, state), context

    def noisy_step(state: State, context: State, done: int) -> State:
        due = done and restarts.noise_every and done % restarts.noise_every == 0
        return step(each_part(shaken, state) if due else state, context, done)

    stand_ins = {"start": noisy_start} | ({"step": noisy_step} if restarts.noise_every else {})
    vars(network).update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del vars(network)[name]
