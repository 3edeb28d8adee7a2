"""The Hydra config of a run of the authors' code, or of a fork of it."""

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
    "problem": ("name",),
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
"""Where, under `problem`, its config has each of dtsweep's settings."""
UPSTREAMS_PROBLEMS = ("prefix_sums", "mazes", "chess")
_MODEL = re.compile(r"(dt|feedforward)_net(_recall)?(_gn)?_[12]d")
_WEIGHT_DECAY = ("hyp", "weight_decay")
"""Upstream fixes it in the code, at the default. Forks make it a key."""
_KNOWN = re.compile(
    r"name|run_id|train_log|(.*\.)?seed|problem\.(test_data|model\.(model|model_path|test_iterations.*)"
    r"|hyp\.(save_period|val_period|test_batch_size|test_mode))"
)
"""Keys that name a run, repeat it or test it, and so do not make it another experiment."""


def settings_of(config: Any, file: Path) -> tuple[Settings, dict[str, str]]:
    """Also returns the values that dtsweep has no setting for, by their dotted keys.

    A fork's own problem keeps its name, and has the defaults of sums for what a config lacks.
    """

    def at(*key: str) -> Any:
        value = config
        for part in ("problem", *key):
            if not isinstance(value, dict) or part not in value:
                raise UserError(f"{file} has no problem.{'.'.join(key)}. Is it upstream's?")
            value = value[part]
        return value

    values: dict[str, Any] = {}
    optional = (
        {"weight_decay": _WEIGHT_DECAY}
        if "problem.hyp.weight_decay" in dict(_leaves(config))
        else {}
    )
    read = {".".join(("problem", *key)) for key in (*KEYS.values(), _WEIGHT_DECAY)}
    unknown = {k: show(v) for k, v in _leaves(config) if k not in read and not _KNOWN.fullmatch(k)}
    if not isinstance(problem := at("name"), str) or not is_plain_name(problem):
        raise UserError(f"{file}: problem.name is {described(problem)}. Give it a plain name.")
    is_theirs = problem in UPSTREAMS_PROBLEMS
    for name, key in (KEYS | optional).items():
        try:
            values[name] = built_in_settings()[name].read(at(*key)) if name != "problem" else None
        except ValueError as error:
            raise UserError(f"{file}: problem.{'.'.join(key)} {error}") from None
    if model := _MODEL.fullmatch(str(at("model", "model"))):
        values |= {"model": model[1], "recall": bool(model[2]), "group_norm": bool(model[3])}
    values["problem"] = problem if is_theirs else "prefix_sums"
    settings = replace(settings_for(data_source=OFFICIAL, **values), problem=problem)
    return settings if model else replace(
        settings, model=re.sub(r"\W", "_", show(at("model", "model")))
    ), unknown


def is_upstreams(settings: Settings) -> bool:
    """Whether dtsweep has its problem and its net."""
    return settings.problem in UPSTREAMS_PROBLEMS and settings.model in ("dt", "feedforward")


def _leaves(content: Any, *key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(content, dict):
        for name, inner in content.items():
            yield from _leaves(inner, *key, name)
    else:
        yield ".".join(key), content
