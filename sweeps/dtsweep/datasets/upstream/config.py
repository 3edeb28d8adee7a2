"""Reading the Hydra config of a run of the authors' code, or of a fork of it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from dtcore.config import Settings
from dtcore.problems import settings_for
from dtsweep.spec.values import built_in_settings, described
from dtsweep.store.catalog import OFFICIAL
from dtsweep.text.errors import UserError
from dtsweep.text.words import is_plain_name, show

KEYS = {
    "train_data": ("train_data",),
    "width": ("model", "width"),
    "max_iters": ("model", "max_iters"),
    "scheduler": ("hyp", "lr_decay"),
    "lr_milestones": ("hyp", "lr_schedule"),
    "batch_size": ("hyp", "train_batch_size"),
    "warmup_epochs": ("hyp", "warmup_period"),
} | {
    name: ("hyp", name)
    for name in ("alpha", "clip", "epochs", "lr", "lr_factor", "lr_throttle", "optimizer")
}
"""For each of dtsweep's settings, its path under `problem` in upstream's config."""
UPSTREAMS_PROBLEMS = ("prefix_sums", "mazes", "chess")
_MODEL = re.compile(r"(dt|feedforward)_net(_recall)?(_gn)?_[12]d")
_WEIGHT_DECAY = ("hyp", "weight_decay")
"""Upstream hard-codes weight decay, at our default. Some forks make it a key."""
_IGNORED = re.compile(
    r"name|run_id|train_log|(.*\.)?seed|problem\.(test_data|model\.(model|model_path|test_iterations.*)"
    r"|hyp\.(save_period|val_period|test_batch_size|test_mode))"
)
"""Keys that name a run, repeat it or test it, and so do not make it another experiment."""


def settings_of(config: Any, file: Path) -> tuple[Settings, dict[str, str]]:
    """Return the run's settings, and by dotted key the values that dtsweep has no setting for.

    A problem that a fork added keeps its name, and gets the defaults of prefix sums.
    """

    def value_at(*key: str) -> Any:
        value = config
        for step in ("problem", *key):
            if not isinstance(value, dict) or step not in value:
                raise UserError(f"{file} has no problem.{'.'.join(key)}. Is it upstream's?")
            value = value[step]
        return value

    problem = value_at("name")
    if not isinstance(problem, str) or not is_plain_name(problem):
        raise UserError(f"{file}: problem.name is {described(problem)}. Give it a plain name.")
    leaves = dict(_leaves(config))
    keys = KEYS | {"weight_decay": _WEIGHT_DECAY} if "problem.hyp.weight_decay" in leaves else KEYS
    values: dict[str, Any] = {
        "problem": problem if problem in UPSTREAMS_PROBLEMS else "prefix_sums"
    }
    for name, key in keys.items():
        try:
            values[name] = built_in_settings()[name].read(value_at(*key))
        except ValueError as error:
            raise UserError(f"{file}: problem.{'.'.join(key)} {error}") from None
    model_name = show(value_at("model", "model"))
    if model := _MODEL.fullmatch(model_name):
        values |= {"model": model[1], "recall": bool(model[2]), "group_norm": bool(model[3])}
    settings = replace(settings_for(data_source=OFFICIAL, **values), problem=problem)
    if not model:
        settings = replace(settings, model=re.sub(r"\W", "_", model_name))
    read = {".".join(("problem", *key)) for key in (*KEYS.values(), _WEIGHT_DECAY, ("name",))}
    unknown = [key for key in leaves if key not in read and not _IGNORED.fullmatch(key)]
    return settings, {key: show(leaves[key]) for key in unknown}


def is_upstreams(settings: Settings) -> bool:
    """Return whether the run has one of upstream's problems and one of its nets."""
    return settings.problem in UPSTREAMS_PROBLEMS and settings.model in ("dt", "feedforward")


def _leaves(content: Any, *key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(content, dict):
        for name, inner in content.items():
            yield from _leaves(inner, *key, name)
    else:
        yield ".".join(key), content
