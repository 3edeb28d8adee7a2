"""Making a run's settings from those that are stated, and the defaults of its parts.

A name has one value in a run, and every part that declares the name gets that value.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from dtcore.config.declaration import SettingError
from dtcore.config.parts import (
    BUILT_IN,
    all_our_settings,
    our_settings,
    own_settings,
    part,
    parts_of,
)
from dtcore.config.settings import COMMON, Settings
from dtcore.plugins.classes import code_of, is_plugin, plugin

STARTING_POINT: dict[str, Any] = {
    **{"train_data": 16, "train_examples": 5000, "width": 32, "alpha": 0.5, "clip": 1.0},
    **{"lr_milestones": (), "warmup_epochs": 0, "batch_size": 50, "epochs": 10},
}
"""For what the `defaults` of a user's problem leave out."""


def settings_for(problem: str, **changes: Any) -> Settings:
    """The problem's published settings, with `changes`. With halting, alpha is 0 unless given."""
    return settings_from({"problem": problem, **changes})


def settings_from(stated: Mapping[str, Any], of_other_runs: Collection[str] = ()) -> Settings:
    """`of_other_runs` are settings of a user's classes that this run may lack. They are kept."""
    kind = part("problem", COMMON["problem"].checked(stated["problem"]))
    values = dict(STARTING_POINT) if is_plugin(stated["problem"]) else {}
    values |= {**kind.fallbacks, **kind.defaults, **stated}
    if is_plugin(method := str(values.get("method"))) and "halting" not in stated:
        values["halting"] = part("method", method).halting
    common = {
        name: each.checked(values.pop(name)) for name, each in COMMON.items() if name in values
    }
    settings = Settings(**common)
    parts = parts_of(settings)
    values |= {name: value for name, value in parts[2].defaults.items() if name not in stated}

    own = _own_values(settings, parts, values)
    own |= {name: values[name] for name in of_other_runs if name in stated and name not in own}
    ours, used = all_our_settings(), {name for each in parts for name in our_settings(each)}
    for name in values.keys() - ours.keys() - own.keys():
        raise SettingError(name, "is not a setting.")
    of_parts = {name: each.default for name, each in ours.items()}
    for name, value in ((n, v) for n, v in (values | own).items() if n in ours):
        with suppress(*[SettingError] * (name in own and name not in used)):
            of_parts[name] = ours[name].checked(value)
    own = dict(sorted(own.items()))
    settings = replace(settings, of_parts=(*of_parts.items(),), own=(*own.items(),))
    return replace(settings, code=code_of(settings.classes))


def _own_values(settings: Settings, parts: list[Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """A subclass's default replaces its base's. Between two parts, the spec must decide."""
    found = {}
    for role, name in zip(BUILT_IN, settings.classes, strict=True):
        for key, each in own_settings(name).items():
            if key in COMMON:
                raise SettingError(role, f"names {name}, whose setting {key} is ours. Rename it.")
            others = (kind for kind in parts if kind is not plugin(name).kind)
            for kind in (kind for kind in others if key in our_settings(kind)):
                if key not in values and our_settings(kind)[key].default != each.default:
                    cause = f"names {name}, which has another default for {key} than"
                    way_out = "Give the value that both are to have, or rename yours."
                    raise SettingError(role, f"{cause} {kind.__name__} has. {way_out}")
            value = values.get(key, each.default)
            found[key] = value.item() if isinstance(value, np.generic) else value
    return found
