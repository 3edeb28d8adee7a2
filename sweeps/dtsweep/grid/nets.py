"""What a cell records of its net, found by building it. No formula repeats a net's shape."""

from contextlib import suppress
from functools import lru_cache
from typing import Any

from dtcore.config import COMMON, Settings
from dtcore.networks import Network
from dtcore.parts import method_of, part
from dtcore.plugins.classes import USERS_ERRORS
from dtcore.run import sketch
from dtsweep.spec.schema import MAX_ITERATIONS
from dtsweep.store.identity import unused
from dtsweep.store.records import NetFacts
from dtsweep.user_code.dependencies import Recorder

OF_TRAINING_ALONE = ("lr", "weight_decay", "lr_factor", "ema", "init_from", "seed", "recompute")
"""No net of ours depends on these, so that a grid over them builds one."""


def facts_of(settings: Settings) -> NetFacts:
    method, parameters = method_of(settings), None
    with suppress(*USERS_ERRORS):  # A search asks about nets that it would never train.
        parameters = _parameters(as_built(settings))
    deepest = method.iterations_possible(settings, MAX_ITERATIONS)
    trained = method.trained_depth(settings, settings.train_sizes[-1])
    return NetFacts(
        parameters=parameters,
        reads_tokens=part("model", settings.model).reads_tokens,
        deepest=deepest if deepest < MAX_ITERATIONS else None,
        unused=tuple(sorted(unused(settings))),
        trained_to=trained if trained != settings.max_iters else None,
    )


def sketched(settings: Settings) -> Network:
    return (_users if settings.code else _ours)(as_built(settings))


def as_built(settings: Settings) -> Settings:
    usual: dict[str, Any] = {name: COMMON[name].default for name in OF_TRAINING_ALONE}
    return settings.changed(**usual)


_ours = lru_cache(maxsize=256)(sketch)


@lru_cache(maxsize=2)  # Only a user's net takes memory.
def _users(settings: Settings) -> Network:
    with Recorder(settings.classes, dict(settings.own).values()).recording():
        return sketch(settings)  # It may write a cache, which must be known for its own.


@lru_cache(maxsize=4096)
def _parameters(settings: Settings) -> int:
    return sum(weight.numel() for weight in sketched(settings).parameters())
