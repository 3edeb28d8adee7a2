"""Gather what a cell records about its net. The parameters are counted by building the net."""

from contextlib import suppress
from functools import lru_cache

from dtcore.config import Settings
from dtcore.config.evaluation import MAX_ITERATIONS
from dtcore.config.parts import method_of, part
from dtcore.plugins.classes import USER_ERRORS
from dtsweep.store.ids import unused_settings
from dtsweep.store.sweep_records import NetFacts
from dtsweep.user_code.net_shapes import net_for_shapes, without_training_settings


def net_facts_of(settings: Settings) -> NetFacts:
    method, parameters = method_of(settings), None
    with suppress(*USER_ERRORS):  # A search asks about nets that it would never train.
        parameters = _parameters(without_training_settings(settings))
    deepest = method.iterations_possible(settings, MAX_ITERATIONS)
    trained = method.trained_depth(settings, settings.train_sizes[-1])
    return NetFacts(
        parameters=parameters,
        reads_tokens=part("model", settings.model).reads_tokens,
        deepest=deepest if deepest < MAX_ITERATIONS else None,
        unused=tuple(sorted(unused_settings(settings))),
        trained_to=trained if trained != settings.max_iters else None,
    )


@lru_cache(maxsize=4096)
def _parameters(settings: Settings) -> int:
    return sum(weight.numel() for weight in net_for_shapes(settings).parameters())
