"""The classes of the user's own that a spec names, and the settings that they add to it."""

import inspect
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from dtcore.config import CLASS_SETTINGS, LATER_SETTINGS, SETTING_FIELDS
from dtcore.plugins.classes import PluginError, is_plugin, plugin
from dtsweep.spec.document import Key
from dtsweep.spec.schema import Spec
from dtsweep.spec.values import SETTINGS, Setting, setting_of, text

COLUMNS_BESIDE_SETTINGS = (
    *("run_id", "arm", "cell", "stage", "state", "epochs_done", "train_accuracy", "val_accuracy"),
    *("train_seconds", "node", "device", "actual_precision", "error"),
    *("evaluation", "data", "diverged", "unfinished", "steps", "bits", "succeeded"),
    *("peak", "peak_iteration", "fitted_seeds", "fitted_peak"),
    *("study", "sample", "objective", "position_accuracy", "epochs_spent"),
)
"""A user's setting cannot have these names. A newer column gives way to a setting instead."""
_PLAIN = (bool, int, float, str)
TAKEN = {*SETTING_FIELDS, *Spec.model_fields, *COLUMNS_BESIDE_SETTINGS, "extends", "own", "code"}
TAKEN -= {"log", "report", *LATER_SETTINGS}  # Users' settings may have had these names first.


def named_in(content: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Each `module:Class` that is a value of such a setting or of `metrics`, however deep."""
    if isinstance(content, dict | list):
        for part, inner in content.items() if isinstance(content, dict) else enumerate(content):
            yield from named_in(inner, (*key, part))
    elif isinstance(content, str) and is_plugin(content):
        holder = [part for part in key if isinstance(part, str) and part != "choice"]
        if holder and "where" not in holder[1:] and holder[-1] in (*CLASS_SETTINGS, "metrics"):
            yield key, content.strip()


def with_settings_of(name: str, known: dict[str, Setting]) -> dict[str, Setting]:
    """Add the settings of the class `name` to those that are `known`."""
    merged = dict(known)
    for parameter in plugin(name).parameters.values():
        if parameter.name in TAKEN:
            raise PluginError(f"Its setting {parameter.name} has a name of dtsweep's. Rename it.")
        new = _setting(parameter, name)
        if merged.get(parameter.name) is SETTINGS.get(parameter.name):
            merged[parameter.name] = new
        if merged[parameter.name].kind != new.kind:
            raise PluginError(f"Another class gives {parameter.name} another type. Rename one.")
    return merged


def _setting(parameter: inspect.Parameter, owner: str) -> Setting:
    untyped = parameter.annotation is parameter.empty
    kind = type(parameter.default) if untyped else parameter.annotation
    optional = get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,)
    inner = get_args(kind)[0] if optional else kind
    words = get_origin(inner) is Literal and all(isinstance(w, str) for w in get_args(inner))
    if not (inner in _PLAIN or words) or not isinstance(parameter.default, (*_PLAIN, NoneType)):
        raise PluginError(
            f"A spec cannot hold its setting {parameter.name}. "
            "Make it a bool, int, float, str or Literal of words, with or without `| None`."
        )
    return setting_of(kind, f"A setting of {owner}.", {}, words=text)
