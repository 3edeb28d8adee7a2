"""`iterations: auto`: how many iterations a test begins with, and how far they may grow."""

import math

from dtcore.config import Settings
from dtcore.config.evaluation import MAX_ITERATIONS
from dtcore.config.parts import method_of, part
from dtcore.problems.difficulty import Difficulty

MAX_GROWTH = 16
MAX_GROWTH_ON_SEQUENCES = 4
"""On a sequence each cap on the steps needs its own pass, so the work grows with the square."""


def auto_iterations(settings: Settings, difficulty: Difficulty) -> tuple[int, int | None]:
    """Return a first length in proportion to the size, and the cap on doubling it, if it may."""
    method, size, largest = method_of(settings), difficulty.size, settings.train_sizes[-1]
    if size and (only_answer_depth := method.only_answer_depth(settings, size)):
        return only_answer_depth, None
    trained = method.trained_depth(settings, largest)
    least = 2 * trained
    if method.iterations_possible(settings, least + 1) <= least:  # The net cannot go further.
        return least, None
    scale = size / largest if size else 1
    first = min(max(least, math.ceil(round(trained * scale, 9))), MAX_ITERATIONS)
    growth = MAX_GROWTH_ON_SEQUENCES if part("model", settings.model).reads_tokens else MAX_GROWTH
    return first, min(growth * first, MAX_ITERATIONS)
