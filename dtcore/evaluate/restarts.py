"""Testing with several noisy runs of each example, of which one gives the answer.

The runs go one after another. At each iteration, a run gets a merit without the targets, and only
the counts of the best so far are kept. So memory does not follow the number of runs. Those counts
are by iteration, so a longer test takes fewer examples at once.
"""

import math
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dtcore.config.evaluation import Restarts
from dtcore.evaluate.drift import may_change
from dtcore.evaluate.scoring import Answering, Scorer
from dtcore.methods import Answer
from dtcore.methods.targets import by_example, sureness
from dtcore.networks import Network
from dtcore.networks.states import State, map_state
from dtcore.results.records import Curve, Restarted

STEADY_OVER = 3
"""`steadiest` goes by how far the logits moved in this many iterations."""
BALLOT = 64
"""The different answers that a vote keeps count of. A further one replaces that with the fewest."""
COUNTS_AT_ONCE = 2**20
"""The most numbers that a batch keeps by iteration, example and place in the ballot."""


class RestartScorer(Scorer):
    def __init__(self, network: Network, restarts: Restarts, *of_tally: Any) -> None:
        super().__init__(*of_tally)
        self.network, self.restarts = network, restarts
        counts = {2**n for n in range(restarts.count.bit_length())} | {restarts.count}
        self.by_count = {count: self.sums.new_zeros(len(self.sums), 3) for count in sorted(counts)}
        """For each iteration: examples solved, wrong positions, and those that any run solved."""

    def batch_size(self, fitting: int) -> int:
        places = min(BALLOT, self.restarts.count) if self.restarts.choose == "vote" else 0
        for_each_example = len(self.sums) * (places + self.sums.shape[1])
        return max(1, min(fitting, COUNTS_AT_ONCE // for_each_example))

    def add(self, inputs: Tensor, targets: Tensor, answering: Answering) -> None:
        scored, restarts = self.problem.counted_positions(inputs, targets), self.restarts
        votes = restarts.choose == "vote"
        ballot = _Ballot(len(self.sums), inputs, restarts.count) if votes else None
        numbers = self.tested.indices[self.examples :][: len(inputs)].tolist()
        for run in range(restarts.count):
            with noisy(self.network, restarts, run, numbers):
                own, merit, digests = self._one_run(inputs, targets, scored, answering(run))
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
                earlier = self.moment(logits).copy()
        self.most_steps = max(self.most_steps, int(answer.steps.max()))
        last = self.moment(logits)
        own[read, :, -1] = may_change(problem, inputs, targets, earlier or last, last)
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

    def __init__(self, reads: int, inputs: Tensor, runs: int) -> None:
        self.answers = inputs.new_zeros((reads, len(inputs), min(BALLOT, runs)), dtype=torch.long)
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
def noisy(network: Network, restarts: Restarts, run: int, numbers: Sequence[int]) -> Iterator[None]:
    """Within this, the net adds noise to its own states, so that it does under every method.

    No example's noise depends on its batch. That of the first state is drawn for each of the
    examples' `numbers`. Later noise is one draw for all, since some may have left the batch.
    """
    start, step = network.start, network.step

    def shaken(state: State, *keys: tuple[int, ...]) -> State:
        sources = [np.random.default_rng(key) for key in keys]

        def with_noise(part: Tensor) -> Tensor:
            if not part.is_floating_point():
                return part
            draws = np.stack([each.standard_normal(part.shape[1:], np.float32) for each in sources])
            return part + restarts.noise * torch.from_numpy(draws).to(part)

        return map_state(with_noise, state)

    def noisy_start(inputs: Tensor) -> tuple[State, State]:
        state, context = start(inputs)
        keys = numbers
        if network.reads_tokens:  # Only some of a batch are started again for a higher cap.
            keys = [zlib.crc32(row.tobytes()) for row in inputs.cpu().numpy()]
        return shaken(state, *((run, 0, key) for key in keys)), context

    def noisy_step(state: State, context: State, done: int) -> State:
        due = done and restarts.noise_every and done % restarts.noise_every == 0
        return step(shaken(state, (run, done)) if due else state, context, done)

    stand_ins = {"start": noisy_start} | ({"step": noisy_step} if restarts.noise_every else {})
    vars(network).update(stand_ins)
    try:
        yield
    finally:
        for name in stand_ins:
            del vars(network)[name]
