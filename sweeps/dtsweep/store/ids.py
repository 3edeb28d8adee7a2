"""The ids of runs, tests and probes: hashes of everything that decides their results.

Stored results are found by id, so an id must never change by accident. Each part declares which of
its settings go into a run's id, and in what form. A change to what training or evaluation computes
needs a new version number here.
"""

import base64
import hashlib
import json
from typing import Any

from dtcore.config import Settings
from dtcore.config.evaluation import RESTART_KEYS
from dtcore.config.parts import (
    all_part_settings,
    built_in_settings_of,
    method_of,
    parts_of,
    user_settings_of,
)
from dtcore.config.settings import COMMON
from dtcore.data import Selection, epoch_size, split_selections
from dtcore.plugins.classes import is_plugin
from dtcore.problems.arrays import Layout
from dtsweep.store.measurements import Measurement, Probe

TRAINING_VERSION = 1
EVALUATION_VERSION = 1
PROBE_VERSIONS = {"alignment": 2, "bit_flip": 2, "perturb": 1, "convergence": 1}
RESTARTS_VERSION = 3
NEVER_IN_AN_ID = tuple(name for name, setting in COMMON.items() if not setting.about.in_id)
_PLACED_BY_HAND = {"rule", "patience", "confidence", "precision", *RESTART_KEYS}
"""These test options have fixed places in stored ids. Any other option joins the id by its key."""
_NO_FAST_PATHS = "without fast paths"
SHARED_PREFIX_LENGTH = 12
"""The ids of runs that differ only in their footprints start with this many equal letters."""


def digest(content: Any) -> str:
    text = json.dumps(_canonical(content), sort_keys=True, separators=(",", ":"))
    # Base 32, because a spreadsheet takes some hexadecimal strings for numbers.
    return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().lower()[:16]


def run_id(settings: Settings, fingerprint: str, *, fast: bool = True) -> str:
    content = [TRAINING_VERSION, fingerprint, settings_in_id(settings)]
    # Someone who turns off the fast paths must not be given a result that was made with them.
    return digest(content if fast else [*content, _NO_FAST_PATHS])


def code_name(code: str, depends_on: object) -> str:
    """Name a user's code together with the packages and the files that it depends on."""
    return f"{code}-{digest(depends_on)}" if depends_on else code


def settings_in_id(settings: Settings) -> dict[str, Any]:
    """Return everything that decides a run's result, apart from its data."""
    values = canonical_settings(settings)
    if may_read_all(settings):
        values["as stated"] = {
            name: getattr(settings, name)
            for name, setting in (COMMON | all_part_settings()).items()
            if getattr(settings, name, setting.default) != setting.default
            and name not in NEVER_IN_AN_ID
        }
    if settings.depends_on:
        values["depends on"] = settings.depends_on
    return values


def canonical_settings(settings: Settings) -> dict[str, Any]:
    """Return the settings that the trainer and the parts use. Equivalent values get one form."""
    values = _common_settings(settings)
    declared = dict(COMMON)
    for part in parts_of(settings):
        for name, setting in built_in_settings_of(part).items():
            declared[name] = setting
            values[name] = getattr(settings, name, setting.default)
        values |= part.values_in_id(settings)
    left_out = unread_settings(settings)
    for name, setting in declared.items():
        if setting.about.added and values.get(name) == setting.default:
            left_out.add(name)  # Runs from before the setting existed keep their ids.
    values = {name: value for name, value in values.items() if name not in left_out}
    if settings.layout:  # A class that only a test file has still widens the net.
        layout = Layout.of(settings.layout)
        values["data classes"] = layout.classes
        if layout.form:
            values["data vocabulary"] = layout.form["vocabulary"]
    users = _settings_of_user_classes(settings)
    values |= {name: value for name, value in settings.own if name in users}
    return values | ({"code": settings.code} if settings.code else {})


def _common_settings(settings: Settings) -> dict[str, Any]:
    values = {name: getattr(settings, name) for name in COMMON if name not in NEVER_IN_AN_ID}
    values["train_examples"] = settings.train_examples or settings.train_data
    values["lr_milestones"] = sorted(m for m in settings.lr_milestones if m < settings.epochs)
    if settings.scheduler == "step" and (not values["lr_milestones"] or settings.lr_factor == 1):
        values["scheduler"] = "constant"
    if values["scheduler"] != "step":
        del values["lr_milestones"], values["lr_factor"]
    if settings.warmup_epochs <= 1:
        del values["warmup_epochs"]
    values["train_mix"] = tuple(n for n in settings.train_sizes if n != settings.train_data)
    values["curriculum"] = settings.curriculum and bool(values["train_mix"])
    if epoch_size(settings) == epoch_size(settings.changed(held_out=None)):
        values["held_out"] = None
    if settings.val_data == settings.train_data:
        values["val_data"] = None
    method = method_of(settings)
    trained = method.trained_depth(settings, settings.val_data or settings.train_data)
    validated = method.iterations_possible(settings, settings.val_iterations or trained)
    if validated == method.iterations_possible(settings, trained):
        values["val_iterations"] = None
    if settings.val_examples and settings.val_examples == split_selections(settings)[1].count:
        values["val_examples"] = None
    return values | {"ema": settings.ema or None}


def unused_settings(settings: Settings) -> set[str]:
    """Return the settings that have no effect on this run."""
    users = dict(settings.own).keys()
    unused = users - _settings_of_user_classes(settings)
    unused -= {name for part in parts_of(settings) for name in built_in_settings_of(part)}
    if may_read_all(settings):
        return unused - all_part_settings().keys()
    return unused | (unread_settings(settings) - users)


def may_read_all(settings: Settings) -> bool:
    """Return whether the run has a user's net or method, which is given every setting."""
    return is_plugin(settings.model) or is_plugin(settings.method or "")


def unread_settings(settings: Settings) -> set[str]:
    """Return the built-in settings that no built-in code reads in this run."""
    parts = parts_of(settings)
    declared = {name for part in parts for name in built_in_settings_of(part)}
    ignored = {name for part in parts for name in part.unused_settings(settings)}
    return (all_part_settings().keys() - declared) | ignored


def _settings_of_user_classes(settings: Settings) -> set[str]:
    return {name for class_name in settings.classes for name in user_settings_of(class_name)}


def measurement_id(measurement: Measurement, fingerprint: str, settings: Settings) -> str:
    examples = [fingerprint, *_position(measurement.selection)]
    content: list[Any]
    if isinstance(measurement, Probe):
        options = {key: v for key, v in vars(measurement.options).items() if v is not None}
        content = [PROBE_VERSIONS[options["kind"]], examples, options, measurement.checkpoint]
    else:
        scoring: list[Any] = [measurement.iterations, measurement.rule, measurement.checkpoint]
        if measurement.rule == "settled":
            scoring += [measurement.patience, measurement.confidence]
        content = [EVALUATION_VERSION, examples, scoring]
        if measurement.functions:
            content += [sorted(measurement.metrics), measurement.code]
    added = _added_options(measurement, settings)
    return digest([*content, added] if added else content)


def _position(selection: Selection) -> list[Any]:
    """Say where in their data set the examples are."""
    stream = selection.stream if selection.difficulty.size else None  # A window has no streams.
    return [selection.difficulty.as_numbers, stream, selection.skip, selection.count]


def _added_options(measurement: Measurement, settings: Settings) -> dict[str, Any]:
    """Return the newer options, without those that change nothing, so that stored ids hold."""
    training_precision = "float32" if settings.precision == "float32" else "trained"
    options: dict[str, Any] = {}
    if measurement.precision != training_precision:
        options["precision"] = measurement.precision
    if measurement.selection.problem_object.encodes_randomly:
        options["draws for each example"] = measurement.selection.problem_object.encodes_randomly
    if not measurement.fast:
        options[_NO_FAST_PATHS] = True
    if isinstance(measurement, Probe):
        return options
    if measurement.most:
        options["most"] = measurement.most
    if measurement.restarts:
        options["restarts"] = [RESTARTS_VERSION, vars(measurement.restarts)]
    if measurement.may_repeat:
        options["repeats"] = measurement.repeats
    if objectives := measurement.chosen_on:
        options["chosen on"] = sorted(digest([s.source, *_position(s)]) for s in objectives)
    stated = measurement.options.to_keys()
    return options | {key: value for key, value in stated.items() if key not in _PLACED_BY_HAND}


def _canonical(content: Any) -> Any:
    match content:
        case float() if content.is_integer():
            return int(content)
        case dict():
            return {key: _canonical(value) for key, value in content.items()}
        case list() | tuple():
            return [_canonical(item) for item in content]
    return content
