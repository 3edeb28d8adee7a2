"""Accuracy at every iteration. Only counts are kept, so memory is that of one batch."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dtcore.answers import Answer, answers
from dtcore.config import Rule, Settings
from dtcore.curve import Character, Curve, Level
from dtcore.data import Examples
from dtcore.film import Film, filmed_iterations
from dtcore.halting import thresholds
from dtcore.hardware import batch_size_for, measuring_in, tensors
from dtcore.networks import Network

__all__ = ["Curve", "evaluate"]

LONGEST_PASSAGE = 200


@torch.no_grad()
def evaluate(
    network: Network,
    settings: Settings,
    examples: Examples,
    iterations: int,
    *,
    rule: Rule = "latest",
    first: int = 1,
) -> Curve:
    """Read the net's answers at iterations `first` to `iterations`, or to its depth.

    `latest` answers with each iteration's own output, and `max_confidence` with the most confident
    of those read so far.
    """
    problem, device = examples.problem, next(network.parameters()).device
    last = settings.depth(iterations)
    first = min(first, last)
    drawable = problem.classes == 2 and not settings.recurrent
    filmed = filmed_iterations(last) if first == 1 and drawable else set()

    tally, draws = _Tally(examples, last - first + 1, filmed, device), np.random.PCG64(0)
    network.eval()
    with measuring_in(settings.precision, device):
        for batch in examples.batches(batch_size_for(examples, settings, device)):
            inputs, targets = tensors(batch, device)
            threshold = thresholds(settings, inputs, draws)
            given = answers(network, settings, inputs, threshold, first, last)
            if rule == "max_confidence":
                given = _most_confident(given, problem.scored(inputs))
            tally.add(inputs, targets, given)
    return tally.curve(settings.act)


def _most_confident(given: Iterator[Answer], scored: Tensor | None) -> Iterator[Answer]:
    kept = top = None
    for logits, steps in given:
        sure = logits.softmax(dim=1).amax(dim=1)
        confidence = (sure if scored is None else sure * scored).flatten(1).sum(1)
        if kept is None or top is None:
            kept, top = logits.clone(), confidence.nan_to_num(-math.inf)
        latest = (confidence >= top).view(-1, *[1] * sure.dim())
        kept, top = torch.where(latest, logits, kept), torch.fmax(top, confidence)
        yield Answer(kept, steps)


class _Tally:
    def __init__(
        self, examples: Examples, reads: int, filmed: set[int], device: torch.device
    ) -> None:
        self.problem, self.first_row = examples.problem, examples.rows[examples.indices[0]]
        self.filmed = filmed
        self.frames: dict[int, Tensor] = {}
        self.sums = torch.zeros(reads, 4, dtype=torch.float64, device=device)
        """For each iteration: examples solved, mistakes, steps and bits."""
        self.examples = self.positions = self.tokens = 0
        self.levels: dict[int, Tensor] = defaultdict(lambda: self.sums.new_zeros(4))
        """For each difficulty: examples, those solved, tokens and steps."""
        self.passage: tuple[Character, ...] = ()

    def add(self, inputs: Tensor, targets: Tensor, given: Iterator[Answer]) -> None:
        problem, scored = self.problem, self.problem.scored(inputs)
        present = problem.present(inputs)
        filmed = () if self.examples else self.filmed
        self.examples += len(inputs)
        self.positions += targets.numel() if scored is None else int(scored.sum())
        self.tokens += int(present.sum())
        bits = inputs.new_zeros(())
        for read, (logits, steps) in enumerate(given):
            predicted = problem.predict(logits, inputs)
            wrong = (predicted != targets).reshape(*present.shape, -1).sum(dim=2)
            if read + 1 in filmed:
                self.frames[read + 1] = predicted[0].clone()
            if problem.scores_each_token:
                bits = functional.cross_entropy(logits, targets, reduction="none") / math.log(2)
            parts = (wrong.sum(dim=1) == 0, wrong, steps, bits)
            sums = torch.stack([part.sum(dtype=torch.float64) for part in parts])
            self.sums[read] += sums
        self.sums[read + 1 :] += sums
        if filmed:
            self.frames[read + 1] = predicted[0]

        if (difficulties := problem.difficulties(inputs)) is not None and scored is not None:
            self._add_levels(difficulties * present, scored.any(dim=2), wrong > 0, steps)
        if problem.scores_each_token and not self.passage:
            self.passage = _passage(inputs[0], logits[0], steps[0], bits[0])

    def _add_levels(self, levels: Tensor, answered: Tensor, wrong: Tensor, steps: Tensor) -> None:
        for level in set(levels.flatten().tolist()):
            own = levels == level
            asked = (own & answered).any(dim=1)
            parts = (asked, asked & ~(own & wrong).any(dim=1), own, steps * own)
            self.levels[level] += torch.stack([part.sum() for part in parts])

    def curve(self, act: bool) -> Curve:
        solved, mistakes, steps, bits = self.sums.T.tolist()
        by_position = [1 - count / max(1, self.positions) for count in mistakes]
        by_token = self.problem.scores_each_token
        levels = {level: sums.tolist() for level, sums in sorted(self.levels.items())}
        frames = {iteration: each.cpu().numpy() for iteration, each in self.frames.items()}
        return Curve(
            accuracy=by_position if by_token else [count / self.examples for count in solved],
            position_accuracy=by_position,
            steps=[count / self.tokens for count in steps] if act else None,
            bits=[total / self.tokens for total in bits] if by_token else None,
            levels=tuple(
                Level(difficulty=level, examples=int(n), accuracy=right / n, steps=taken / tokens)
                for level, (n, right, tokens, taken) in levels.items()
                if n
            ),
            passage=self.passage,
            film=Film.of(self.first_row, frames) if frames else None,
        )


def _passage(hot: Tensor, logits: Tensor, steps: Tensor, bits: Tensor) -> tuple[Character, ...]:
    entropy = torch.special.entr(logits.softmax(dim=0)).sum(dim=0) / math.log(2)
    columns = (each.flatten().tolist() for each in (hot.argmax(dim=0), steps, bits, entropy))
    return tuple(map(Character, *columns))[:LONGEST_PASSAGE]
