"""Building a run's settings from the values that a user states and the defaults of its parts.

A name has one value in a run, and every part that declares the name gets that value.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from dtcore.config.declaration import SettingError
from dtcore.config.parts import (
    BUILT_IN,
    all_part_settings,
    built_in_settings_of,
    method_of,
    part,
    parts_of,
    user_settings_of,
)
from dtcore.config.settings import COMMON, Settings
from dtcore.plugins.classes import code_of, is_plugin, plugin

USER_PROBLEM_DEFAULTS: dict[str, Any] = {
    **{"train_data": 16, "train_examples": 5000, "width": 32, "alpha": 0.5, "clip": 1.0},
    **{"lr_milestones": (), "warmup_epochs": 0, "batch_size": 50, "epochs": 10},
}
"""These suit a CPU, and fill in whatever the `defaults` of a user's problem leave out."""


def settings_for(problem: str, **changes: Any) -> Settings:
    """Return the problem's default settings with `changes`. With halting, alpha defaults to 0."""
    return settings_from({"problem": problem, **changes})


def settings_from(stated: Mapping[str, Any], of_other_runs: Collection[str] = ()) -> Settings:
    """`of_other_runs` names user settings that may be stated although no part here has them."""
    problem = part("problem", COMMON["problem"].checked(stated["problem"]))
    values = dict(USER_PROBLEM_DEFAULTS) if is_plugin(stated["problem"]) else {}
    values |= {**problem.fallback_defaults, **problem.defaults, **stated}
    if is_plugin(method := str(values.get("method"))) and "halting" not in stated:
        values["halting"] = part("method", method).halting
    common = {name: COMMON[name].checked(values.pop(name)) for name in COMMON if name in values}
    settings = Settings(**common)
    parts = parts_of(settings)
    method_defaults = method_of(settings).defaults
    values |= {name: value for name, value in method_defaults.items() if name not in stated}

    user_values = _user_values(settings, parts, values)
    for name in (stated.keys() & of_other_runs) - user_values.keys():
        user_values[name] = values[name]
    if unknown := values.keys() - all_part_settings().keys() - user_values.keys():
        raise SettingError(min(unknown), "is not a setting.")
    return replace(
        settings,
        of_parts=tuple(_built_in_values(parts, values, user_values).items()),
        own=tuple(sorted(user_values.items())),
        code=code_of(settings.classes),
    )


def _built_in_values(
    parts: list[Any], values: dict[str, Any], user_values: dict[str, Any]
) -> dict[str, Any]:
    """Return a checked value for every setting of every built-in part."""
    declared = all_part_settings()
    used = {name for part_class in parts for name in built_in_settings_of(part_class)}
    checked = {name: setting.default for name, setting in declared.items()}
    for name, value in (values | user_values).items():
        try:
            if name in declared:
                checked[name] = declared[name].checked(value)
        except SettingError:
            # A user's class may give a new meaning to the name of a setting that no part uses.
            if name in used or name not in user_values:
                raise
    return checked


def _user_values(settings: Settings, parts: list[Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A subclass's default replaces its base's. If two parts disagree, the spec must decide."""
    user_values = {}
    for role, name in zip(BUILT_IN, settings.classes, strict=True):
        for key, setting in user_settings_of(name).items():
            if key in COMMON:
                raise SettingError(role, f"names {name}, whose setting {key} is taken. Rename it.")
            for other in parts:
                if (
                    key in values
                    or other is plugin(name).kind
                    or key not in built_in_settings_of(other)
                ):
                    continue
                if built_in_settings_of(other)[key].default != setting.default:
                    cause = f"names {name}, which has another default for {key} than"
                    way_out = "Set one value for both, or rename your setting."
                    raise SettingError(role, f"{cause} {other.__name__} has. {way_out}")
            value = values.get(key, setting.default)
            user_values[key] = value.item() if isinstance(value, np.generic) else value
    return user_values
