"""Finding the user's classes that a spec names, and the settings that those classes add."""

import sys
from collections.abc import Iterator
from dataclasses import replace
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from dtcore.config.declaration import Setting
from dtcore.config.parts import BUILT_IN, Role, part, user_settings_of
from dtcore.config.settings import COMMON
from dtcore.plugins.classes import PluginError, is_built_in, is_plugin, plugin, reload_plugins
from dtcore.problems import PROBLEMS
from dtsweep.spec.document import Key
from dtsweep.spec.schema import Spec
from dtsweep.spec.values import SpecSetting, built_in_settings, spec_setting, text
from dtsweep.store.columns import RESERVED_COLUMNS

_PLAIN_TYPES = (bool, int, float, str)
RESERVED_NAMES = {*COMMON, *Spec.model_fields, *RESERVED_COLUMNS, "extends", "space"}
"""A user's setting cannot have these names."""
_UNPATCHED = {
    (owner, name): value
    for problem in PROBLEMS.values()
    for kind in filter(is_built_in, type(problem).__mro__)
    for owner in (kind, sys.modules[kind.__module__])
    for name, value in vars(owner).items()
    if not name.startswith("__")
}
"""The attributes of the built-in problems and their modules, before a user's code is imported."""


def classes_named_in(content: Any, key: Key = ()) -> Iterator[tuple[Key, str]]:
    """Yield each `module:name` that the content gives as a part, metric or score, with its key."""
    if isinstance(content, dict | list):
        for step, inner in content.items() if isinstance(content, dict) else enumerate(content):
            yield from classes_named_in(inner, (*key, step))
    elif isinstance(content, str) and is_plugin(content):
        takes_code = _setting_at(key) in (*BUILT_IN, "metrics", "choose") and "where" not in key[1:]
        if takes_code:
            yield key, content.strip()


def role_at(key: Key) -> Role | None:
    return next((role for role in BUILT_IN if role == _setting_at(key)), None)


def with_settings_of(
    name: str, known: dict[str, SpecSetting], role: Role | None = None
) -> dict[str, SpecSetting]:
    """Add the settings of the class `name` to those that are `known`."""
    _ = part(role, name) if role else plugin(name)  # This imports the class and checks it.
    _refuse_patched_problems()
    merged = dict(known)
    for key, declared in user_settings_of(name).items():
        if key in RESERVED_NAMES:
            raise PluginError(f"Its setting {key} has a name that dtsweep uses. Rename it.")
        setting = _checked_setting(declared, name)
        if merged.get(key) is built_in_settings().get(key):  # No other user's class has it.
            merged[key] = setting
        if merged[key].kind != setting.kind:
            raise PluginError(f"Another class gives {key} another type. Rename one.")
    return merged


def _refuse_patched_problems() -> None:
    """Undo and refuse a patch of a built-in problem, since all sweeps share its generated data."""
    for (owner, name), original in _UNPATCHED.items():
        if vars(owner).get(name) is not original:
            setattr(owner, name, original)
            reload_plugins(anew=True)
            cause = f"It replaces {owner.__name__}.{name}, whose data other sweeps share."
            raise PluginError(f"{cause} Write a subclass of that problem instead.")


def _setting_at(key: Key) -> str | None:
    """Return the last name in a key, skipping list indices and a search's `choice`."""
    names = [step for step in key if isinstance(step, str) and step != "choice"]
    return names[-1] if names else None


def _checked_setting(setting: Setting, owner: str) -> SpecSetting:
    kind = setting.kind
    if get_origin(kind) in (Union, UnionType) and get_args(kind)[1:] == (NoneType,):
        kind = get_args(kind)[0]
    is_choice = get_origin(kind) is Literal and all(isinstance(w, str) for w in get_args(kind))
    has_plain_default = isinstance(setting.default, (*_PLAIN_TYPES, NoneType))
    if not ((kind in _PLAIN_TYPES or is_choice) and has_plain_default):
        raise PluginError(
            f"A spec cannot hold its setting {setting.name}. "
            "Make it a bool, int, float, str or Literal of words, with or without `| None`."
        )
    about = replace(setting.about, meaning=setting.about.meaning or f"A setting of {owner}.")
    return spec_setting(setting._replace(about=about), read_string=text)
