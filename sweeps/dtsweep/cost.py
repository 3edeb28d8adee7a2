"""How much arithmetic a run takes. A measured pace turns that into seconds."""

import math
from dataclasses import dataclass

from dtcore.config import Settings
from dtcore.data import training_selections
from dtcore.problems import PROBLEMS, Difficulty
from dtsweep.records import Evaluation

WITH_GRADIENT = 4
"""The time of an iteration that is also run backward, in forward ones. Small nets take over 3."""


@dataclass(frozen=True)
class Pace:
    """What one multiplication cost a net of these settings."""

    settings: Settings
    threads: int
    device: str
    seconds: float

    def distance(self, settings: Settings, threads: int) -> float:
        """How badly it would stand for other settings of its problem."""
        own = self.settings
        ratios = (
            (own.width / settings.width) ** 2,
            own.batch_size / settings.batch_size,
            _positions(own, own.train_data) / _positions(settings, settings.train_data),
            (self.threads / threads) ** 3,
        )
        unlike = 4 * (own.precision != settings.precision) + (own.group_norm != settings.group_norm)
        return sum(abs(math.log(r)) for r in ratios) + unlike + abs(own.alpha - settings.alpha) / 10


def unroll_cost(settings: Settings, n: float, k: float) -> float:
    """Multiplications in one update, whose progressive term skips `n` iterations and trains `k`."""
    alpha, (step, head) = settings.alpha, _layers(settings)
    full = WITH_GRADIENT * (settings.max_iters * step + head) if alpha < 1 else n * step
    progressive = WITH_GRADIENT * (k * step + head) if alpha > 0 else 0
    return settings.batch_size * _positions(settings, settings.train_data) * (full + progressive)


def epoch_cost(settings: Settings) -> float:
    train, validation = training_selections(settings)
    (step, head), depth = _layers(settings), settings.max_iters
    updates = (
        train.count // settings.batch_size * unroll_cost(settings, (depth - 1) / 2, (depth + 3) / 4)
    )
    return updates + validation.count * _positions(settings, settings.train_data) * (
        depth * step + head
    )


def evaluation_cost(settings: Settings, evaluation: Evaluation) -> float:
    chosen, iterations = evaluation.selection, settings.depth(evaluation.iterations)
    return chosen.count * _positions(settings, chosen.data) * iterations * sum(_layers(settings))


def _layers(settings: Settings) -> tuple[int, int]:
    """Multiplications at one position, in an iteration and in the head."""
    width, dimensions = settings.width, PROBLEMS[settings.problem].dimensions
    head = width * width * 3 // 2 if dimensions == 1 else 32 * (width + 8)
    kernel: int = 3**dimensions
    return (4 + settings.recall) * width * width * kernel, head * kernel


def _positions(settings: Settings, data: Difficulty) -> int:
    return PROBLEMS[settings.problem].positions(data)
