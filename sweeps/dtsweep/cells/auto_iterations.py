"""How many iterations a test runs for."""

import math
from typing import NamedTuple

from dtcore.config import Settings
from dtcore.config.evaluation import MAX_ITERATIONS
from dtcore.config.parts import method_of, part
from dtcore.problems.difficulty import Difficulty

MOST_GROWTH = 16
MOST_GROWTH_ON_SEQUENCES = 4
"""There each cap on the steps is a pass of its own, so the work is the square of the length."""


class Length(NamedTuple):
    iterations: int
    most: int | None = None
    """Under `auto`, how far it is doubled while the run is still changing."""


def automatic(settings: Settings, difficulty: Difficulty) -> Length:
    """Under `iterations: auto`, it begins in proportion to the size."""
    method, on_tokens = method_of(settings), part("model", settings.model).reads_tokens
    size, largest = difficulty.size, settings.train_sizes[-1]
    if size and (only := method.only_depth(settings, size)):
        return Length(only)
    least = 2 * (trained := method.trained_depth(settings, largest))
    if method.iterations_possible(settings, least + 1) <= least:
        return Length(least)
    scale = size / largest if size else 1
    first = min(max(least, math.ceil(round(trained * scale, 9))), MAX_ITERATIONS)
    growth = MOST_GROWTH_ON_SEQUENCES if on_tokens else MOST_GROWTH
    return Length(first, min(growth * first, MAX_ITERATIONS))
