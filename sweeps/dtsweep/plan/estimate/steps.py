"""A guess at how many iterations a net takes, for estimates of its time and its memory."""

import math

from dtcore.config import Settings
from dtcore.config.parts import method_of, part
from dtcore.methods import Unrolled
from dtcore.methods.progressive import Unroll

USUAL_STEPS_ON_A_TOKEN = 5


def expected_steps(settings: Settings, allowed: int) -> int:
    cap = settings.max_iters
    if settings.halting == "none":
        return int(method_of(settings).iterations_possible(settings, allowed))
    if settings.halting == "ponder":
        return min(allowed, cap, math.ceil(2 / float(settings.ponder_prior)))
    guess = USUAL_STEPS_ON_A_TOKEN if part("model", settings.model).reads_tokens else cap // 2
    return max(1, min(allowed, cap, round(float(settings.ponder_target or guess))))


def typical_unroll(settings: Settings) -> Unroll:
    """The iterations of the main term of a loss that run without gradient, and those with."""
    if not issubclass(method_of(settings), Unrolled):
        return Unroll(0, expected_steps(settings, settings.max_iters))
    depth = Unrolled.trained_depth(settings, settings.train_data)
    depth = (depth + 1) // 2 if settings.depth == "uniform" else depth
    learning = min(depth, settings.gradient_steps or depth)
    return Unroll(round(depth * (1 + settings.head_start / 2)) - learning, learning)
