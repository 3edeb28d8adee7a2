"""How many multiplications a run takes. A `Timing` turns that into seconds."""

import math
from dataclasses import dataclass, replace
from statistics import fmean

from dtcore.config import Settings
from dtcore.data import epoch_size, training_selections
from dtcore.methods import method_of
from dtcore.models import model_of
from dtcore.problems import Difficulty, problem_of
from dtsweep.store.records import Measurement, Probe


@dataclass(frozen=True)
class Timing:
    """The seconds that one multiplication took in a net of these settings."""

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


def update_cost(settings: Settings) -> float:
    per_position = method_of(settings).update_cost(*_step_and_head(settings))
    return settings.batch_size * _positions(settings, settings.train_data) * per_position


def epoch_cost(settings: Settings) -> float:
    (step, head), updates = _step_and_head(settings), epoch_size(settings) // settings.batch_size
    update = fmean(update_cost(replace(settings, train_data=n)) for n in settings.train_sizes)
    chosen = training_selections(settings)[1]
    steps = method_of(settings).expected_steps(settings.val_iterations or settings.max_iters)
    return updates * update + chosen.count * _positions(settings, chosen.data) * (
        steps * step + head
    )


def evaluation_cost(settings: Settings, wanted: Measurement) -> float:
    chosen = wanted.selection
    positions = _positions(settings, chosen.data)
    if isinstance(wanted, Probe):
        options = wanted.options
        iterations = options.iterations * (2 if options.kind == "alignment" else 1)
        if options.kind == "bit_flip":  # How long a recovery takes is a guess.
            iterations = (options.after or 0) + positions * settings.max_iters // 2
    else:
        iterations = method_of(settings).expected_steps(wanted.iterations)
    return chosen.count * positions * iterations * sum(_step_and_head(settings))


def _step_and_head(settings: Settings) -> tuple[float, float]:
    return model_of(settings).cost(settings, "step"), model_of(settings).cost(settings, "head")


def _positions(settings: Settings, data: Difficulty) -> int:
    return problem_of(settings).positions(data)
