"""Tests with restarts: several noisy runs of each example, of which one gives the answer.

The runs go one after another. At each iteration a run gets a merit, computed without the targets,
and only the scores of the best run so far are stored. So memory does not grow with the number of
runs. It does grow with the iterations, so a longer test uses smaller batches.
"""

import itertools
import math
import zlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor

from dtcore.config.evaluation import CHOICES, Restarts
from dtcore.devices.transfer import to_device
from dtcore.evaluate.noise import normal_noise
from dtcore.evaluate.scoring import Progress, RunNet, Scorer
from dtcore.methods import Answer, Method, Unrolled
from dtcore.methods.targets import by_example, confidences
from dtcore.networks import Network
from dtcore.networks.overriding import overriding
from dtcore.networks.states import State, map_state
from dtcore.plugins.classes import is_plugin, plugin
from dtcore.results.records import Curve, RestartsResult

STEADY_OVER = 3
"""`choose: steadiest` measures how far the logits moved in this many iterations."""
BALLOT_SIZE = 64
"""How many distinct answers a vote counts. Another answer replaces the one with fewest votes."""
MAX_STORED_NUMBERS = 2**20
"""The limit on a batch's stored scores and votes, over all its iterations and examples."""

Score = Callable[[Tensor, Tensor, State], Tensor]


class RestartScorer(Scorer):
    def __init__(
        self, network: Network, method: Method, restarts: Restarts, *scorer_arguments: Any
    ) -> None:
        super().__init__(*scorer_arguments)
        self.network, self.restarts = network, restarts
        self.score = _score_of(restarts.choose, network, method)
        self.needs_states = self.score is not None
        counts = {2**n for n in range(restarts.count.bit_length())} | {restarts.count}
        self.by_count = {count: self.sums.new_zeros(len(self.sums), 3) for count in sorted(counts)}
        """For each iteration: examples solved, wrong positions, and examples any run solved."""
        self.ballot_size = min(BALLOT_SIZE, restarts.count) if restarts.choose == "vote" else 0

    def batch_size(self, fitting: int) -> int:
        iterations, columns = self.sums.shape
        per_example = iterations * (self.ballot_size + columns)
        return max(1, min(fitting, MAX_STORED_NUMBERS // per_example))

    def add(self, inputs: Tensor, targets: Tensor, answering: RunNet, progress: Progress) -> None:
        """`progress` is not used: going on would need the states of all the runs."""
        ballot = _Ballot(len(self.sums), inputs, self.ballot_size)
        indices = self.test_set.indices[self.examples :][: len(inputs)].tolist()
        for run in range(self.restarts.count):
            with adding_noise(self.network, self.restarts, run, indices):
                scores, merit, hashes = self._one_run(inputs, targets, answering(run))
            merit = merit.nan_to_num(-math.inf)
            if self.ballot_size:  # Confidence is at most 1/2 here, so it only breaks ties.
                merit = merit + ballot.add(hashes)
            if run == 0:
                best, top_merit, any_solved = scores, merit, scores[..., :1]
            best = torch.where((merit > top_merit)[..., None], scores, best)
            top_merit, any_solved = top_merit.maximum(merit), any_solved.maximum(scores[..., :1])
            if run + 1 in self.by_count:
                self.by_count[run + 1] += torch.cat([best[..., :2], any_solved], dim=2).sum(dim=1)
        self.sums += best[..., :-1].sum(dim=1)
        wrong, drifting = best[..., 1].long(), best[-1, :, -1] > 0
        self.end_batch(inputs, targets, wrong[self.last_quarter_index], wrong[-1], drifting)

    def _one_run(self, inputs: Tensor, targets: Tensor, answers: Iterator[Answer]) -> list[Tensor]:
        """Return the scores, the merit and a hash of the answer, by iteration and example.

        The scores have the columns of `sums`, and one more for whether the answer may still change.
        """
        problem, batch_size = self.problem, len(inputs)
        scores = self.sums.new_zeros(len(self.sums), batch_size, self.sums.shape[1] + 1)
        merit = scores.new_zeros(scores.shape[:2])
        hashes = torch.zeros_like(merit, dtype=torch.long)
        scored = problem.counted_positions(inputs, targets)
        mask = by_example(torch.ones_like(targets) if scored is None else scored) != 0
        generator = torch.Generator().manual_seed(0)
        hash_weights = to_device(
            torch.randint(2**62, mask.shape[1:], generator=generator), mask.device
        )
        recent_changes = deque[Tensor](maxlen=STEADY_OVER)
        previous = earlier = None
        for index, answer in enumerate(answers):
            logits, predicted = answer.logits, problem.predict(answer.logits, inputs)
            wrong = problem.wrong_positions(predicted, inputs, targets)
            for column, values in enumerate(self.columns(inputs, targets, answer, wrong)):
                scores[index, :, column] = by_example(values).sum(dim=1)
            if self.score:
                by_position = self.score(logits, inputs, self.latest_state).to(merit)[:, None]
            elif self.restarts.choose == "steadiest":
                change = logits - (logits if previous is None else previous)
                recent_changes.append(change.reshape(batch_size, -1, mask.shape[1]).norm(dim=1))
                by_position, previous = -torch.stack([*recent_changes]).sum(dim=0), logits.clone()
            else:
                by_position = confidences(problem, logits.double())  # In float32, many tie at 1.
            merit[index] = (by_position * mask).sum(dim=1) / mask.sum(dim=1).clamp(min=1) / 2
            if self.ballot_size:
                hashes[index] = (by_example(predicted).long() * hash_weights * mask).sum(dim=1)
            if index == self.last_quarter_index:
                earlier = self.moment(logits).copy()
        self.most_steps = max(self.most_steps, int(answer.steps.max()))
        last = self.moment(logits)
        scores[index, :, -1] = self.drifting(inputs, targets, earlier or last, last)
        for table in (scores, merit, hashes):  # The answers end early if every example has stopped.
            table[index + 1 :] = table[index]
        return [scores, merit, hashes]

    def join(self, later: Self) -> None:
        super().join(later)
        for count, sums in later.by_count.items():
            self.by_count[count] += sums

    def curve(self, halts: bool, changing: bool) -> Curve:
        results = []
        for count, sums in self.by_count.items():
            solved, wrong, any_solved = sums.T.tolist()
            shares = [examples / self.examples for examples in any_solved]
            ceiling = [] if self.problem.scores_each_token else shares
            results.append(RestartsResult(count, *self._accuracies(solved, wrong), ceiling))
        return replace(super().curve(halts, changing), by_restarts=tuple(results))


def _score_of(choose: str, network: Network, method: Method) -> Score | None:
    """Return the function that scores whole answers, if the choice is made by one."""

    def by_halt_head(logits: Tensor, inputs: Tensor, state: State) -> Tensor:
        if not (isinstance(method, Unrolled) and method.halt_head):
            raise ValueError("`choose: halt` needs a net that was trained with `halt_head`.")
        return method.halt_logit(network, state, inputs)

    def by_users_score(logits: Tensor, inputs: Tensor, state: State) -> Tensor:
        scores = torch.as_tensor(plugin(choose).kind(logits, inputs, state))
        if scores.shape != (len(inputs),):
            shape = list(scores.shape)
            raise ValueError(f"A score is one number for each example, but this has {shape}.")
        return scores

    if choose not in CHOICES and not is_plugin(choose):
        raise ValueError(f"choose must be one of {', '.join(CHOICES)}, or a module:function.")
    return by_users_score if is_plugin(choose) else by_halt_head if choose == "halt" else None


class _Ballot:
    """Counts how often each whole answer was given, by iteration and example."""

    def __init__(self, iterations: int, inputs: Tensor, size: int) -> None:
        self.hashes = inputs.new_zeros((iterations, len(inputs), size), dtype=torch.long)
        self.counts = torch.zeros_like(self.hashes, dtype=torch.int32)

    def add(self, hashes: Tensor) -> Tensor:
        """Count these answers, and return the votes that each now has."""
        same = self.hashes == hashes[..., None]
        slot = torch.where(same, -1, self.counts).argmin(dim=2, keepdim=True)
        votes = self.counts.gather(2, slot) * same.gather(2, slot) + 1
        self.hashes.scatter_(2, slot, hashes[..., None])
        self.counts.scatter_(2, slot, votes)
        return votes[..., 0]


def adding_noise(
    network: Network, restarts: Restarts, run: int, indices: Sequence[int]
) -> AbstractContextManager[None]:
    """In this context the net itself adds noise to its states, so it works with every method.

    No example's noise depends on its batch. The first state's noise is seeded by the example's
    index. Later noise is the same for all examples, since some may have left the batch.
    """
    start, step = network.start, network.step

    def with_noise(state: State, *seeds: tuple[int, ...]) -> State:
        tensor_numbers = itertools.count()

        def add_noise(tensor: Tensor) -> Tensor:
            if not tensor.is_floating_point():
                return tensor
            number = next(tensor_numbers)
            keys = [(*seed, number) for seed in seeds]
            noise = normal_noise(keys, tensor.shape[1:], tensor.device)
            return tensor + restarts.noise * noise.to(tensor.dtype)

        return map_state(add_noise, state)

    def noisy_start(inputs: Tensor) -> tuple[State, State]:
        state, context = start(inputs)
        keys = indices
        if network.reads_tokens:  # A higher cap reruns only some examples, so seed by content.
            keys = [zlib.crc32(row.tobytes()) for row in inputs.cpu().numpy()]
        return with_noise(state, *((run, 0, key) for key in keys)), context

    def noisy_step(state: State, context: State, done: int) -> State:
        due = done and restarts.noise_every and done % restarts.noise_every == 0
        return step(with_noise(state, (run, done)) if due else state, context, done)

    if restarts.noise_every:
        return overriding(network, start=noisy_start, step=noisy_step)
    return overriding(network, start=noisy_start)
