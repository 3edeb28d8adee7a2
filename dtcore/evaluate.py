"""Measuring accuracy at every iteration. Only counts are kept, so memory is that of one batch."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from dtcore.changing import FEW, has_moved, last_quarter_begins
from dtcore.config import CONFIDENCE, PATIENCE, Rule, Settings, TestPrecision
from dtcore.data import Examples
from dtcore.devices import batch_size_for, measuring, tensors
from dtcore.methods import Answer, Batch
from dtcore.networks import Network
from dtcore.results import Character, Curve, Level, Snapshots
from dtcore.rules import Settling, most_confident
from dtcore.run import method_for_test
from dtcore.scoring import drifts

__all__ = ["Curve", "evaluate"]

Metric = Callable[[Tensor, Tensor, Tensor], Any]

LONGEST_PASSAGE, MOST_SNAPSHOTS, MOST_MISSES = 200, 100, 100


@torch.no_grad()
def evaluate(
    network: Network,
    settings: Settings,
    examples: Examples,
    iterations: int,
    *,
    most: int | None = None,
    precision: TestPrecision = "float32",
    rule: Rule = "latest",
    first: int = 1,
    patience: int = PATIENCE,
    confidence: float = CONFIDENCE,
    metrics: Sequence[Metric] = (),
) -> Curve:
    """Read the net's answers at iterations `first` to `iterations`, or to its depth.

    With `most`, the test is made again at twice the length, up to that, while the answers are still
    changing or right ones are drifting. To go on instead would take memory for every example.

    `latest` answers with each iteration's own output, and `max_confidence` with the most confident
    of those read so far. Under `settled`, an example stops by `patience` and `confidence`.
    Each of `metrics` is given logits, targets and inputs.
    """
    if min(iterations, first, len(examples)) < 1 or rule not in get_args(Rule):
        raise ValueError(f"Use at least one iteration and example, and a rule of {get_args(Rule)}.")
    if precision not in get_args(TestPrecision):
        raise ValueError(f"Use a precision of {get_args(TestPrecision)}.")
    problem, device = examples.problem, next(network.parameters()).device
    method, halts = method_for_test(network, settings), settings.halting != "none"
    possible = partial(method.iterations_possible, settings)
    one, target = examples[:1].encode()
    aligned = problem.positions_in(one) == target.shape[1:] and target.ndim in (2, 3)
    drawable = aligned and problem.tolerance is None and not network.reads_tokens

    def tested(last: int) -> tuple[Curve, bool]:
        """The result, and whether it is worth a longer test."""
        begin = min(first, last)
        spread = np.linspace(1, last, min(last, MOST_SNAPSHOTS)).round().astype(int).tolist()
        shown = set(spread) if begin == 1 and drawable else set()
        tally, draws = _Tally(examples, begin, last, shown, metrics, device), np.random.PCG64(0)
        with measuring(network, settings, precision):
            for some in examples.batches(batch_size_for(examples, settings, device)):
                inputs, targets = tensors(some, device)
                inputs = inputs.contiguous()  # Scoring goes across its channels at every iteration.
                batch = Batch(inputs, targets, draws)
                if rule == "settled":
                    settling = Settling(problem, batch, patience, confidence)
                    given = settling.answers(network, method, begin, last)
                else:
                    given = method.answers(network, batch, begin, last)
                if rule == "max_confidence":
                    given = most_confident(
                        problem, given, problem.counted_positions(inputs, targets)
                    )
                tally.add(inputs, targets, given)
        if possible(last + 1) == last:
            changing = drifting = False
        elif halts and rule != "settled":
            changing, drifting = tally.most_steps >= last, False
        else:
            changing = last == 1 or has_moved(np.concatenate(tally.moves))
            drifting = tally.drifting > FEW * len(examples)
        return tally.curve(halts or rule == "settled", changing), changing or drifting

    curve, goes_on = tested(possible(iterations))
    while goes_on and most and iterations < most:
        iterations = min(2 * iterations, most)
        curve, goes_on = tested(possible(iterations))
    return curve


class _Tally:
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
        self.metrics = metrics
        reads, self.compared_read = last - first + 1, max(0, last_quarter_begins(last) - first)
        self.moves: list[NDArray[np.int64]] = []
        """How far each example's wrong positions moved over the last quarter of the test."""
        self.drifting = 0
        """How many examples end right, with logits that moved over it."""
        self.most_steps = 0
        self.sums = torch.zeros(reads, 4 + len(metrics), dtype=torch.float64, device=device)
        """For each iteration: examples solved, wrong positions, steps, bits, and the metrics."""
        self.examples = self.positions = self.tokens = 0
        self.levels: dict[int, Tensor] = defaultdict(lambda: self.sums.new_zeros(4))
        """For each difficulty: examples, those solved, tokens and steps."""
        self.passage: tuple[Character, ...] = ()

    def add(self, inputs: Tensor, targets: Tensor, given: Iterator[Answer]) -> None:
        problem, scored = self.problem, self.problem.counted_positions(inputs, targets)
        present = problem.present(inputs)
        shown, frames, before = self.shown if len(self.snapshots) < 2 else (), {}, self.examples
        self.examples += len(inputs)
        self.positions += targets.numel() if scored is None else int(scored.sum())
        self.tokens += int(present.sum())
        bits, earlier = inputs.new_zeros(()), None
        for read, (logits, steps) in enumerate(given):
            predicted = problem.predict(logits, inputs)
            wrong = problem.wrong_positions(predicted, inputs, targets)
            wrong = wrong.reshape(*present.shape, -1).sum(dim=2)
            if read == self.compared_read:
                earlier = wrong, logits.clone()
            if read + 1 in shown:
                frames[read + 1] = predicted * (targets >= 0)
            if problem.scores_each_token:
                bits = functional.cross_entropy(logits, targets, reduction="none") / math.log(2)
            own = (_measure(metric, logits, targets, inputs) for metric in self.metrics)
            parts = (wrong.sum(dim=1) == 0, wrong, steps, bits, *own)
            sums = torch.stack([part.sum(dtype=torch.float64) for part in parts])
            self.sums[read] += sums
        self.sums[read + 1 :] += sums
        wrong_then, logits_then = earlier or (wrong, logits)  # Every example may have stopped.
        self.moves.append((wrong - wrong_then).sum(dim=1).cpu().numpy())
        self.drifting += int(
            (drifts(problem, logits_then, logits, scored) & ~wrong.any(dim=1)).sum()
        )
        self.most_steps = max(self.most_steps, int(steps.max()))
        if len(self.misses) < MOST_MISSES:
            counts = enumerate(wrong.sum(dim=1).tolist(), start=before)
            self.misses += [(number, count) for number, count in counts if count]
        if shown:
            self._add_snapshots(frames | {read + 1: predicted * (targets >= 0)}, scored, before)

        if (difficulties := problem.difficulties(inputs)) is not None and scored is not None:
            self._add_levels(difficulties * present, scored.any(dim=2), wrong > 0, steps)
        if problem.scores_each_token and not self.passage:
            self.passage = _passage(inputs[0], logits[0], steps[0], bits[0])

    def _add_snapshots(self, frames: dict[int, Tensor], scored: Tensor | None, before: int) -> None:
        """`frames` are of a batch that has `before` examples before it."""
        missed = [number for number, _ in self.misses if number > 0]
        for number in [0, *missed[:1]][len(self.snapshots) :]:
            own = {at: each[number - before].cpu().numpy() for at, each in frames.items()}
            counted = None if scored is None else scored[number - before].cpu().numpy()
            row = self.tested.rows[self.tested.indices[number]]
            self.snapshots.append(Snapshots.of(row, own, self.problem.classes, counted))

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
