"""Counting a test's results at every iteration. Only sums are kept, so memory is one batch's."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dtcore.data import Examples
from dtcore.evaluate.drift import Moment, may_change
from dtcore.methods import Answer
from dtcore.methods.targets import by_example
from dtcore.results.convergence import last_quarter_begins
from dtcore.results.records import Character, Curve, Level, Snapshots, pack_scores

Metric = Callable[[Tensor, Tensor, Tensor], Any]
Answering = Callable[[int], Iterator[Answer]]
"""It runs the net on the batch. It is given the number of the restart, from 0."""

LONGEST_PASSAGE, MOST_MISSES = 200, 100


class Frame(NamedTuple):
    """One example at one iteration."""

    iteration: int
    answer: Tensor
    is_right: bool


class Scorer:
    def __init__(
        self,
        examples: Examples,
        first: int,
        last: int,
        shown: set[int],
        metrics: Sequence[Metric],
        device: torch.device,
    ) -> None:
        self.problem, self.tested, self.shown = examples.problem, examples, shown
        self.snapshots: list[Snapshots] = []
        """Of the first example, and then of a later one that ends wrong."""
        self.misses: list[tuple[int, int]] = []
        self.wrong: list[NDArray[np.int64]] = []
        """Each example's count of wrong positions at the end."""
        self.metrics = metrics
        reads, self.compared_read = last - first + 1, max(0, last_quarter_begins(last) - first)
        self.moves: list[NDArray[np.int64]] = []
        """How far each example's wrong positions moved over the last quarter of the test."""
        self.may_change: list[NDArray[np.bool_]] = []
        """Whether each example's answer may yet change, even if it stood over that quarter."""
        self.latest_state: list[Tensor] = []
        """`noting_states` fills it, in a test that may go on for longer."""
        self.most_steps = 0
        self.sums = torch.zeros(reads, 4 + len(metrics), dtype=torch.float64, device=device)
        """For each iteration: examples solved, wrong positions, steps, bits, and the metrics."""
        self.examples = self.positions = self.tokens = 0
        self.levels: dict[int, Tensor] = defaultdict(lambda: self.sums.new_zeros(4))
        """For each difficulty: examples, those solved, tokens and steps."""
        self.passage: tuple[Character, ...] = ()

    def batch_size(self, fitting: int) -> int:
        """`fitting` examples have states that fit the device's cache."""
        return fitting

    def add(self, inputs: Tensor, targets: Tensor, answering: Answering) -> None:
        problem, scored = self.problem, self.problem.counted_positions(inputs, targets)
        present = problem.present(inputs)
        shown, frames = self.shown if len(self.snapshots) < 2 else (), {}
        before, earlier = self.examples, None
        for read, (logits, steps) in enumerate(answering(0)):
            predicted = problem.predict(logits, inputs)
            wrong = problem.wrong_positions(predicted, inputs, targets)
            wrong = wrong.reshape(*present.shape, -1).sum(dim=2)
            if read == self.compared_read:
                earlier = wrong, self.moment(logits).copy()
            if read + 1 in shown:
                frames[read + 1] = predicted * (targets >= 0), wrong
            parts = self.measures(inputs, targets, Answer(logits, steps), wrong)
            sums = torch.stack([part.sum(dtype=torch.float64) for part in parts])
            self.sums[read] += sums
        self.sums[read + 1 :] += sums
        last = self.moment(logits)
        wrong_then, then = earlier or (wrong, last)  # Every example may have stopped.
        drifting = may_change(problem, inputs, targets, then, last)
        self.end_batch(inputs, targets, wrong_then.sum(dim=1), wrong.sum(dim=1), drifting)
        self.most_steps = max(self.most_steps, int(steps.max()))
        if shown:
            frames[read + 1] = predicted * (targets >= 0), wrong
            self.add_snapshots(
                lambda own: (Frame(at, p[own], not w[own].any()) for at, (p, w) in frames.items()),
                scored,
                before,
            )

        if (difficulties := problem.difficulties(inputs)) is not None and scored is not None:
            self._add_levels(difficulties * present, scored.any(dim=2), wrong > 0, steps)
        if problem.scores_each_token and not self.passage:
            self.passage = _passage(inputs[0], logits[0], steps[0], parts[3][0])

    def moment(self, logits: Tensor) -> Moment:
        return Moment(logits, tuple(self.latest_state))

    def measures(
        self, inputs: Tensor, targets: Tensor, answer: Answer, wrong: Tensor
    ) -> list[Tensor]:
        """The columns of `sums`, each with the examples along its first axis."""
        bits = answer.logits.new_zeros(len(inputs))
        if self.problem.scores_each_token:
            bits = functional.cross_entropy(answer.logits, targets, reduction="none") / math.log(2)
        own = (_measure(metric, answer.logits, targets, inputs) for metric in self.metrics)
        return [~by_example(wrong).any(dim=1), wrong, answer.steps, bits, *own]

    def end_batch(
        self, inputs: Tensor, targets: Tensor, earlier: Tensor, wrong: Tensor, drifting: Tensor
    ) -> None:
        """Each example's wrong positions are given as the last quarter began, and at the end."""
        self.moves.append((wrong - earlier).cpu().numpy())
        self.wrong.append(wrong.cpu().numpy().copy())
        self.may_change.append(drifting.cpu().numpy())
        if len(self.misses) < MOST_MISSES:
            counts = enumerate(wrong.tolist(), start=self.examples)
            self.misses += [(number, count) for number, count in counts if count]
        scored = self.problem.counted_positions(inputs, targets)
        self.examples += len(inputs)
        self.positions += targets.numel() if scored is None else int(scored.sum())
        self.tokens += int(self.problem.present(inputs).sum())

    def add_snapshots(
        self, frames_of: Callable[[int], Iterator[Frame]], scored: Tensor | None, before: int
    ) -> None:
        """`frames_of` takes a place in the batch, which has `before` examples before it."""
        missed = [number for number, _ in self.misses if number > 0]
        for number in [0, *missed[:1]][len(self.snapshots) :]:
            frames = list(frames_of(number - before))
            own = {frame.iteration: frame.answer.cpu().numpy() for frame in frames}
            right = tuple(frame.iteration for frame in frames if frame.is_right)
            counted = None if scored is None else scored[number - before].cpu().numpy()
            row = self.tested.rows[self.tested.indices[number]]
            self.snapshots.append(
                replace(Snapshots.of(row, own, self.problem.classes, counted), right_at=right)
            )

    def _add_levels(self, levels: Tensor, answered: Tensor, wrong: Tensor, steps: Tensor) -> None:
        for level in set(levels.flatten().tolist()):
            own = levels == level
            asked = (own & answered).any(dim=1)
            parts = (asked, asked & ~(own & wrong).any(dim=1), own, steps * own)
            self.levels[level] += torch.stack([part.sum() for part in parts])

    def curve(self, halts: bool, changing: bool) -> Curve:
        solved, wrong, steps, bits, *own = self.sums.T.tolist()
        by_position = [1 - count / max(1, self.positions) for count in wrong]
        by_token = self.problem.scores_each_token
        levels = {level: sums.tolist() for level, sums in sorted(self.levels.items())}
        first, missed, *_ = *self.snapshots, None, None
        last_wrong = np.concatenate(self.wrong)
        scores = 1 - last_wrong * self.examples / self.positions if by_token else last_wrong == 0
        return Curve(
            accuracy=by_position if by_token else [count / self.examples for count in solved],
            position_accuracy=by_position,
            steps=[count / self.tokens for count in steps] if halts else None,
            bits=[total / self.tokens for total in bits] if by_token else None,
            levels=tuple(
                Level(difficulty=level, examples=int(n), accuracy=right / n, steps=taken / tokens)
                for level, (n, right, tokens, taken) in levels.items()
                if n
            ),
            passage=self.passage,
            snapshots=first,
            misses=tuple(self.misses[:MOST_MISSES]),
            example_scores=pack_scores(scores),
            miss_snapshots=missed,
            metrics={
                metric.__name__: [v / self.examples if math.isfinite(v) else None for v in totals]
                for metric, totals in zip(self.metrics, own, strict=True)
            },
            changing=changing,
        )


def _measure(metric: Metric, *tensors: Tensor) -> Tensor:
    """It gets copies, so that it cannot change what is scored."""
    values = torch.as_tensor(metric(*(each.clone() for each in tensors)), device=tensors[0].device)
    if values.shape != (count := len(tensors[0]),):
        cause = f"For {count} examples, {metric.__name__} gives the shape {(*values.shape,)}"
        raise ValueError(f"{cause}. Return one number for each.")
    return values


def _passage(hot: Tensor, logits: Tensor, steps: Tensor, bits: Tensor) -> tuple[Character, ...]:
    entropy = torch.special.entr(logits.softmax(dim=0)).sum(dim=0) / math.log(2)
    columns = (each.flatten().tolist() for each in (hot.argmax(dim=0), steps, bits, entropy))
    return tuple(map(Character, *columns))[:LONGEST_PASSAGE]
