"""Scores a test at every iteration. It stores only sums, so it needs the memory of one batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dtcore.data import Examples
from dtcore.evaluate.drift import Moment, may_change
from dtcore.methods import Answer
from dtcore.methods.targets import by_example
from dtcore.networks.states import State, tensors_of
from dtcore.results.convergence import last_quarter_begins
from dtcore.results.records import Character, Curve, Level, Snapshots, pack_scores

Metric = Callable[[Tensor, Tensor, Tensor], Any]
RunNet = Callable[[int], Iterator[Answer]]
"""A function that runs the net on the current batch, given the index of the restart."""

MAX_PASSAGE_LENGTH, MAX_MISSES = 200, 100


class Frame(NamedTuple):
    """The answer to one example at one iteration."""

    iteration: int
    answer: Tensor
    is_right: bool


@dataclass
class Progress:
    """How far the net has got on one batch, so that a longer test can go on from there."""

    will_go_on: bool = False
    """Whether a longer test may follow. If so, frames are recorded whatever the outcome."""
    source: Any = None
    """What the next iteration comes from: the method's answers, or a state for the skipper."""
    stretches: list[Tensor] = field(default_factory=list)
    """The scores so far, with a row for each iteration, in a tensor for each length tested."""
    frames: dict[int, Any] = field(default_factory=dict)
    latest: Answer | None = None

    @property
    def done(self) -> int:
        return sum(map(len, self.stretches))


class Scorer:
    needs_states = False
    """Whether it needs `record_state` to be called, even if it does not watch for drift."""

    def __init__(
        self,
        examples: Examples,
        first: int,
        last: int,
        shown: set[int],
        metrics: Sequence[Metric],
        device: torch.device,
        watches_drift: bool,
    ) -> None:
        """Score iterations `first` to `last`, and take snapshots at the iterations in `shown`."""
        self.problem, self.test_set = examples.problem, examples
        self.shown, self.metrics = shown, metrics
        self.watches_drift = watches_drift
        self.last_quarter_index = max(0, last_quarter_begins(last) - first)
        """The index of the iteration that begins the last quarter of the test."""
        columns = 4 + len(metrics)
        self.sums = torch.zeros(last - first + 1, columns, dtype=torch.float64, device=device)
        """For each iteration: examples solved, wrong positions, steps, bits, and the metrics."""
        self.examples = self.positions = self.tokens = self.most_steps = 0
        self.levels: dict[int, Tensor] = defaultdict(lambda: self.sums.new_zeros(4))
        """For each difficulty: examples, examples solved, tokens and steps."""
        self.wrong: list[NDArray[np.int64]] = []
        """For each batch, each example's number of wrong positions at the end."""
        self.moves: list[NDArray[np.int64]] = []
        """How much each of those numbers changed over the last quarter of the test."""
        self.may_change: list[NDArray[np.bool_]] = []
        """Whether each answer may still change, even if it was constant over that quarter."""
        self.latest_state: State = ()
        self.snapshots: list[Snapshots] = []
        """Snapshots of the first example, and then of the first that ends otherwise."""
        self.second_example: int | None = None
        self.misses: list[tuple[int, int]] = []
        self.passage: tuple[Character, ...] = ()

    def batch_size(self, fitting: int) -> int:
        """Return the batch size to use, given how many examples' states fit the device's cache."""
        return fitting

    def choose_frames(self, progress: Progress) -> set[int]:
        """Return the iterations at which to record this batch, and drop its frames of any other."""
        shown = self.shown if len(self.snapshots) < 2 or progress.will_go_on else set()
        progress.frames = {at: frame for at, frame in progress.frames.items() if at in shown}
        return shown

    def record_state(self, state: State) -> None:
        self.latest_state = state

    def add(self, inputs: Tensor, targets: Tensor, answering: RunNet, progress: Progress) -> None:
        """Run the net on one batch, from where it had got to, and add its results."""
        problem, first_index = self.problem, self.examples
        present, scored = problem.present(inputs), problem.counted_positions(inputs, targets)
        shown = self.choose_frames(progress)
        progress.source = progress.source or answering(0)

        def judge(logits: Tensor) -> tuple[Tensor, Tensor]:
            predicted = problem.predict(logits, inputs)
            wrong = problem.wrong_positions(predicted, inputs, targets)
            return predicted, wrong.reshape(*present.shape, -1).sum(dim=2)  # [batch, tokens]

        rows, at_last_quarter, wrong = [], None, None
        for index, answer in zip(
            range(progress.done, len(self.sums)), progress.source, strict=False
        ):
            progress.latest = answer
            predicted, wrong = judge(answer.logits)
            if index == self.last_quarter_index:
                at_last_quarter = wrong, self.moment(answer.logits).copy()
            if index + 1 in shown:
                progress.frames[index + 1] = predicted * (targets >= 0), wrong
            columns = self.columns(inputs, targets, answer, wrong)
            rows.append(torch.stack([column.sum(dtype=torch.float64) for column in columns]))
        if rows:
            progress.stretches.append(torch.stack(rows))
        sums = torch.cat(progress.stretches)
        self.sums[: len(sums)] += sums
        self.sums[len(sums) :] += sums[-1]  # The answers end early if every example has stopped.

        assert progress.latest
        logits, steps = progress.latest
        if wrong is None:  # Every example had stopped within the shorter test.
            predicted, wrong = judge(logits)
        last = self.moment(logits)
        earlier_wrong, earlier = at_last_quarter or (wrong, last)
        drifting = self.drifting(inputs, targets, earlier, last)
        self.end_batch(inputs, targets, earlier_wrong.sum(dim=1), wrong.sum(dim=1), drifting)
        self.most_steps = max(self.most_steps, int(steps.max()))

        def frames_of(row: int) -> Iterator[Frame]:
            for iteration, (predictions, wrong_counts) in frames.items():
                yield Frame(iteration, predictions[row], not wrong_counts[row].any())

        if shown:
            frames = progress.frames | {len(sums): (predicted * (targets >= 0), wrong)}
            self.add_snapshots(frames_of, scored, first_index)
        if (difficulties := problem.difficulties(inputs)) is not None and scored is not None:
            self._add_levels(difficulties * present, scored.any(dim=2), wrong > 0, steps)
        if problem.scores_each_token and not self.passage:
            self.passage = _passage(inputs[0], logits[0], steps[0], _bits(logits, targets)[0])

    def moment(self, logits: Tensor) -> Moment:
        return Moment(logits, tensors_of(self.latest_state))

    def drifting(self, inputs: Tensor, targets: Tensor, earlier: Moment, last: Moment) -> Tensor:
        """Return which answers may still change. Only a test that may be extended asks."""
        if not self.watches_drift:
            return torch.zeros(len(inputs), dtype=torch.bool, device=inputs.device)
        return may_change(self.problem, inputs, targets, earlier, last)

    def columns(
        self, inputs: Tensor, targets: Tensor, answer: Answer, wrong: Tensor
    ) -> list[Tensor]:
        """Return a tensor for each column of `sums`, with the examples along its first axis."""
        bits = answer.logits.new_zeros(len(inputs))
        if self.problem.scores_each_token:
            bits = _bits(answer.logits, targets)
        metrics = (_call_metric(metric, answer.logits, targets, inputs) for metric in self.metrics)
        return [~by_example(wrong).any(dim=1), wrong, answer.steps, bits, *metrics]

    def end_batch(
        self, inputs: Tensor, targets: Tensor, earlier: Tensor, wrong: Tensor, drifting: Tensor
    ) -> None:
        """`earlier` and `wrong` count wrong positions before and after the test's last quarter."""
        self.moves.append((wrong - earlier).cpu().numpy())
        self.wrong.append(wrong.cpu().numpy().copy())
        self.may_change.append(drifting.cpu().numpy())
        if len(self.misses) < MAX_MISSES:
            counts = enumerate(wrong.tolist(), start=self.examples)
            self.misses += [(index, count) for index, count in counts if count]
        scored = self.problem.counted_positions(inputs, targets)
        self.examples += len(inputs)
        self.positions += targets.numel() if scored is None else int(scored.sum())
        self.tokens += int(self.problem.present(inputs).sum())

    def add_snapshots(
        self, frames_of: Callable[[int], Iterator[Frame]], scored: Tensor | None, before: int
    ) -> None:
        """`frames_of` takes a row of the batch. `before` counts the examples of earlier batches."""
        differing = np.flatnonzero((self.wrong[-1] > 0) != (self.wrong[0][0] > 0))[:1] + before
        for index in [0, *differing.tolist()][len(self.snapshots) :]:
            self.second_example = index or None
            frames = list(frames_of(index - before))
            answers = {frame.iteration: frame.answer.cpu().numpy() for frame in frames}
            right_at = tuple(frame.iteration for frame in frames if frame.is_right)
            mask = None if scored is None else scored[index - before].cpu().numpy()
            example = self.test_set.rows[self.test_set.indices[index]]
            snapshots = Snapshots.of(example, answers, self.problem.classes, mask)
            self.snapshots.append(replace(snapshots, right_at=right_at))

    def _add_levels(self, levels: Tensor, scored: Tensor, wrong: Tensor, steps: Tensor) -> None:
        for level in set(levels.flatten().tolist()):
            at_level = levels == level  # [batch, tokens], like all the arguments.
            included = (at_level & scored).any(dim=1)
            solved = included & ~(at_level & wrong).any(dim=1)
            columns = (included, solved, at_level, steps * at_level)
            self.levels[level] += torch.stack([column.sum() for column in columns])

    def join(self, later: Self) -> None:
        """Take in the results of another thread, whose examples come just after these."""
        if len(self.snapshots) == 1:  # No example has yet ended otherwise than the first.
            starts_alike = (later.wrong[0][0] > 0) == (self.wrong[0][0] > 0)
            if not starts_alike:
                self.snapshots.append(later.snapshots[0])
                self.second_example = self.examples
            elif later.second_example:
                self.snapshots.append(later.snapshots[1])
                self.second_example = self.examples + later.second_example
        self.misses += [(self.examples + index, count) for index, count in later.misses]
        self.sums += later.sums
        self.examples += later.examples
        self.positions += later.positions
        self.tokens += later.tokens
        self.most_steps = max(self.most_steps, later.most_steps)
        self.wrong += later.wrong
        self.moves += later.moves
        self.may_change += later.may_change
        for level, sums in later.levels.items():
            self.levels[level] += sums

    def _accuracies(
        self, solved: list[float], wrong: list[float]
    ) -> tuple[list[float], list[float]]:
        """Turn counts into `accuracy` and `position_accuracy`, which are the same for text."""
        by_position = [1 - count / max(1, self.positions) for count in wrong]
        if self.problem.scores_each_token:
            return by_position, by_position
        return [count / self.examples for count in solved], by_position

    def curve(self, halts: bool, changing: bool) -> Curve:
        solved, wrong, steps, bits, *metric_sums = self.sums.T.tolist()
        by_token = self.problem.scores_each_token
        levels = {level: sums.tolist() for level, sums in sorted(self.levels.items())}
        first, second, *_ = *self.snapshots, None, None
        last_wrong = np.concatenate(self.wrong)
        scores = 1 - last_wrong * self.examples / self.positions if by_token else last_wrong == 0
        return Curve(
            *self._accuracies(solved, wrong),
            steps=[count / self.tokens for count in steps] if halts else None,
            bits=[total / self.tokens for total in bits] if by_token else None,
            levels=tuple(
                Level(difficulty=level, examples=int(n), accuracy=right / n, steps=taken / tokens)
                for level, (n, right, tokens, taken) in levels.items()
                if n
            ),
            passage=self.passage,
            snapshots=first,
            misses=tuple(self.misses[:MAX_MISSES]),
            example_scores=pack_scores(scores),
            miss_snapshots=second,
            second_example=self.second_example,
            metrics={
                metric.__name__: [v / self.examples if math.isfinite(v) else None for v in sums]
                for metric, sums in zip(self.metrics, metric_sums, strict=True)
            },
            changing=changing,
        )


def _bits(logits: Tensor, targets: Tensor) -> Tensor:
    return functional.cross_entropy(logits, targets, reduction="none") / math.log(2)


def _call_metric(metric: Metric, *tensors: Tensor) -> Tensor:
    """Call a user's metric on copies of the tensors, so that it cannot change what is scored."""
    values = torch.as_tensor(metric(*map(Tensor.clone, tensors)), device=tensors[0].device)
    if values.shape != (count := len(tensors[0]),):
        cause = f"For {count} examples, {metric.__name__} gives the shape {(*values.shape,)}"
        raise ValueError(f"{cause}. Return one number for each.")
    return values


def _passage(one_hot: Tensor, logits: Tensor, steps: Tensor, bits: Tensor) -> tuple[Character, ...]:
    entropy = torch.special.entr(logits.softmax(dim=0)).sum(dim=0) / math.log(2)
    columns = (tensor.flatten().tolist() for tensor in (one_hot.argmax(0), steps, bits, entropy))
    return tuple(map(Character, *columns))[:MAX_PASSAGE_LENGTH]
