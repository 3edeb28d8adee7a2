"""How much arithmetic a run takes. A measured pace turns that into seconds."""

import math
from dataclasses import dataclass

from dtcore.config import Settings
from dtcore.data import epoch_size, training_selections
from dtcore.problems import Difficulty, SequenceProblem, problem_of
from dtsweep.records import Measurement, Probe

WITH_GRADIENT = 4
"""The time of an iteration that is also run backward, in forward ones. Small nets take over 3."""
PONDERING_STEPS = 5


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
            own.patch_size / settings.patch_size,
            _positions(own, own.train_data) / _positions(settings, settings.train_data),
            (self.threads / threads) ** 3,
        )
        unlike = 4 * (own.precision != settings.precision) + (own.group_norm != settings.group_norm)
        unlike += 2 * (own.halting != settings.halting) + (own.model != settings.model)
        return sum(abs(math.log(r)) for r in ratios) + unlike + abs(own.alpha - settings.alpha) / 10


def expected_depth(settings: Settings) -> int:
    """The steps on a token in training. How long ACT will ponder is a guess."""
    if not settings.act:
        return settings.depth(settings.max_iters)
    guess = PONDERING_STEPS if settings.recurrent else settings.max_iters // 2
    return max(1, min(settings.max_iters, round(settings.ponder_target or guess)))


def unroll_cost(settings: Settings, n: float, k: float) -> float:
    """Multiplications in one update, whose progressive term skips `n` iterations and trains `k`."""
    alpha, (step, head), depth = settings.alpha, layer_costs(settings), expected_depth(settings)
    full = (
        WITH_GRADIENT * (depth * step + head * (depth if settings.act else 1)) if alpha < 1 else 0
    )
    prefix = n * step if alpha == 1 or (alpha > 0 and settings.act) else 0
    progressive = WITH_GRADIENT * (k * step + head) if alpha > 0 else 0
    per_position = full + prefix + progressive
    return settings.batch_size * _positions(settings, settings.train_data) * per_position


def epoch_cost(settings: Settings) -> float:
    (step, head), cap = layer_costs(settings), settings.max_iters
    updates = epoch_size(settings) // settings.batch_size
    validated = training_selections(settings)[1].count * _positions(settings, settings.train_data)
    training = updates * unroll_cost(settings, (cap - 1) / 2, (cap + 3) / 4)
    return training + validated * (expected_depth(settings) * step + head)


def evaluation_cost(settings: Settings, wanted: Measurement) -> float:
    chosen = wanted.selection
    positions = _positions(settings, chosen.data)
    if isinstance(wanted, Probe):
        options = wanted.options
        iterations = options.iterations * (2 if options.kind == "alignment" else 1)
        if options.kind == "bit_flip":  # How long a recovery takes is a guess.
            iterations = (options.after or 0) + positions * settings.max_iters // 2
    else:
        iterations = settings.depth(wanted.iterations)
        iterations = min(iterations, expected_depth(settings)) if settings.act else iterations
    return chosen.count * positions * iterations * sum(layer_costs(settings))


def layer_costs(settings: Settings) -> tuple[float, float]:
    """Multiplications at one position of the input, in an iteration and in the head."""
    width, problem = settings.width, problem_of(settings)
    if isinstance(problem, SequenceProblem):
        gates = {"rnn": 1, "gru": 3}.get(settings.model, 4)
        return gates * width * width, width * problem.classes * problem.outputs
    first, second = settings.head_widths(problem.dimensions)
    head = first * (width + second)
    kernel: int = 3**problem.dimensions
    patch: int = settings.patch_size**problem.dimensions
    return (4 + settings.recall) * width * width * kernel / patch, head * kernel / patch


def _positions(settings: Settings, data: Difficulty) -> int:
    return problem_of(settings).positions(data)
