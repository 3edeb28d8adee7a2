"""The classes of the user's own that a spec names, and the settings that they add to it."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from dtcore.config.declaration import Setting
from dtcore.config.parts import BUILT_IN, Role, own_settings, part
from dtcore.config.settings import COMMON
from dtcore.plugins.classes import PluginError, is_ours, is_plugin, plugin, reload_plugins
from dtcore.problems import PROBLEMS
from dtsweep.spec.document import Key
from dtsweep.spec.schema import Spec
from dtsweep.spec.values import SpecSetting, as_in_a_spec, built_in_settings, text
from dtsweep.store.columns import BESIDE_SETTINGS

_PLAIN = (bool, int, float, str)
TAKEN = {*COMMON, *Spec.model_fields, *BESIDE_SETTINGS, "extends", "space"}
"""A user's setting cannot have these names."""
_OUR_PROBLEMS = {
    (owner, name): value
    for problem in PROBLEMS.values()
    for kind in filter(is_ours, type(problem).__mro__)
    for owner in (kind, sys.modules[kind.__module__])
    for name, value in vars(owner).items()
    if not name.startswith("__")
}
"""What they consist of before any user's code is imported. Their generated data is shared."""


def named_in(content: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Each `module:Class` that is a value of such a setting or of `metrics`, however deep."""
    if isinstance(content, dict | list):
        for step, inner in content.items() if isinstance(content, dict) else enumerate(content):
            yield from named_in(inner, (*key, step))
    elif isinstance(content, str) and is_plugin(content) and _holder(key) in (*BUILT_IN, "metrics"):
        yield from [] if "where" in key[1:] else [(key, content.strip())]


def role_at(key: Key) -> Role | None:
    return next((role for role in BUILT_IN if role == _holder(key)), None)


def with_settings_of(
    name: str, known: dict[str, SpecSetting], role: Role | None = None
) -> dict[str, SpecSetting]:
    """Add the settings of the class `name` to those that are `known`."""
    part(role, name) if role else plugin(name)
    if patched := next(
        (key for key, was in _OUR_PROBLEMS.items() if vars(key[0]).get(key[1]) is not was), None
    ):
        setattr(*patched, _OUR_PROBLEMS[patched])
        reload_plugins(anew=True)
        cause = f"It replaces {patched[0].__name__}.{patched[1]}, whose data other sweeps share."
        raise PluginError(f"{cause} Write a subclass of that problem instead.")
    merged = dict(known)
    for key, setting in own_settings(name).items():
        if key in TAKEN:
            raise PluginError(f"Its setting {key} has a name of dtsweep's. Rename it.")
        new = _readable(setting, name)
        if merged.get(key) is built_in_settings().get(key):
            merged[key] = new
        if merged[key].kind != new.kind:
            raise PluginError(f"Another class gives {key} another type. Rename one.")
    return merged


def _holder(key: Key) -> str | None:
    return next(
        (step for step in reversed(key) if isinstance(step, str) and step != "choice"), None
    )


def _readable(setting: Setting, owner: str) -> SpecSetting:
    kind, about = setting.kind, setting.about
    optional = get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,)
    inner = get_args(kind)[0] if optional else kind
    words = get_origin(inner) is Literal and all(isinstance(w, str) for w in get_args(inner))
    if not (inner in _PLAIN or words) or not isinstance(setting.default, (*_PLAIN, NoneType)):
        raise PluginError(
            f"A spec cannot hold its setting {setting.name}. "
            "Make it a bool, int, float, str or Literal of words, with or without `| None`."
        )
    about = replace(about, meaning=about.meaning or f"A setting of {owner}.")
    return as_in_a_spec(setting._replace(about=about), words=text)
