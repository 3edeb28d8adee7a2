"""Names made from content. Stored results are found by these, so they must never drift.

A new setting goes in `LATER_SETTINGS`, and its default gives the old behaviour.
A change to what training or evaluation computes needs a new version number here.
"""

import base64
import hashlib
import json
from typing import Any

from dtcore.config import LATER_SETTINGS, SETTING_FIELDS, Settings
from dtcore.data import Selection, split_selections
from dtcore.methods import METHOD_SETTINGS, method_of
from dtcore.optim.choices import OPTIMIZER_SETTINGS, OPTIMIZERS, changed_values
from dtcore.plugins.classes import plugins
from dtcore.problems import PROBLEMS, Problem, problem_of
from dtcore.problems.arrays import Layout
from dtsweep.store.records import Measurement, Probe

TRAINING_VERSION = 1
EVALUATION_VERSION = 1
PROBE_VERSION = 1
ADDED_LATER = {
    "fresh_examples": False,
    "halting": "none",
    "warmup_updates": 0,
    "patch_size": 1,
    "label_smoothing": 0,
    "code": "",
    "dtcore_revision": 0,
    **{name: SETTING_FIELDS[name].default for name in LATER_SETTINGS},
}


def digest(content: Any) -> str:
    text = json.dumps(_canonical(content), sort_keys=True, separators=(",", ":"))
    # Not hexadecimal, of which a spreadsheet takes some for numbers.
    return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().lower()[:16]


def unused(settings: Settings) -> set[str]:
    """The settings that mean nothing to this problem, this model or this method."""
    method, problem = method_of(settings), PROBLEMS.get(settings.problem, Problem)
    of_other_methods = set(METHOD_SETTINGS) - set(method.own_settings)
    idle = {*problem.ignores, *method.model.ignores, *method.ignores(), *of_other_methods}
    idle |= set(OPTIMIZER_SETTINGS) - set(OPTIMIZERS.get(settings.optimizer, OPTIMIZER_SETTINGS))
    return idle - dict(settings.own).keys()


def foreign(settings: Settings) -> set[str]:
    """The user's own settings that belong to none of this run's classes."""
    taken = {name for each in plugins(*settings.classes) for name in each.parameters}
    return dict(settings.own).keys() - taken


def effective(settings: Settings) -> dict[str, Any]:
    """The settings that have an effect, in one form for all that have the same."""
    kept = {name: getattr(settings, name) for name in (*SETTING_FIELDS, "code")}
    del kept["data_source"]  # The data's fingerprint stands for it, under whatever name.
    del kept["recompute"]  # It changes no bit of the result.
    kept["train_examples"] = settings.train_examples or settings.train_data
    kept["lr_milestones"] = sorted(m for m in settings.lr_milestones if m < settings.epochs)
    if settings.scheduler == "step" and (not kept["lr_milestones"] or settings.lr_factor == 1):
        kept["scheduler"] = "constant"
    if kept["scheduler"] != "step":
        del kept["lr_milestones"], kept["lr_factor"]
    if settings.warmup_epochs <= 1:
        del kept["warmup_epochs"]
    if not settings.lr_throttle:
        del kept["lr_throttle"]
    if settings.optimizer == "adamw" and settings.weight_decay == 0:
        kept["optimizer"] = "adam"
    kept["input_bits"] = settings.input_bits or settings.train_data
    if settings.tau_start == settings.tau or settings.epochs == 1:
        kept["tau_start"] = None
    kept["train_mix"] = tuple(size for size in settings.train_sizes if size != settings.train_data)
    kept["curriculum"] = settings.curriculum and bool(kept["train_mix"])
    if settings.val_data == settings.train_data:
        kept["val_data"] = None
    depth = method_of(settings).depth
    if depth(settings.val_iterations or settings.max_iters) == depth(settings.max_iters):
        kept["val_iterations"] = None
    if settings.val_examples and settings.val_examples == split_selections(settings)[1].count:
        kept["val_examples"] = None
    kept |= dict.fromkeys(OPTIMIZER_SETTINGS) | changed_values(settings)
    kept["ema"] = settings.ema or None
    if settings.layout:  # A class that only a test file has still widens the net.
        kept["data classes"] = Layout.of(settings.layout).classes
    for each in plugins(settings.model):  # One whose base class now builds another net says so.
        kept["dtcore_revision"] = getattr(each.kind, "dtcore_revision", 0)
    idle = unused(settings) | {name for name, old in ADDED_LATER.items() if kept.get(name) == old}
    own = {name: value for name, value in settings.own if name not in foreign(settings)}
    return {name: value for name, value in kept.items() if name not in idle} | own


def run_id(settings: Settings, fingerprint: str) -> str:
    return digest([TRAINING_VERSION, fingerprint, effective(settings)])


def measurement_id(wanted: Measurement, fingerprint: str, settings: Settings) -> str:
    examples, options = [fingerprint, *_place(wanted.selection)], _later_options(wanted, settings)
    later = [options] if options else []
    if isinstance(wanted, Probe):
        given = {name: v for name, v in vars(wanted.options).items() if v is not None}
        return digest([PROBE_VERSION, examples, given, wanted.checkpoint, *later])
    reading: list[Any] = [wanted.iterations, wanted.rule, wanted.checkpoint]
    reading += [wanted.patience, wanted.confidence] if wanted.rule == "settled" else []
    own = [sorted(wanted.metrics), wanted.code] if wanted.metrics else []
    return digest([EVALUATION_VERSION, examples, reading, *own, *later])


def _place(chosen: Selection) -> list[Any]:
    stream = chosen.stream if isinstance(chosen.data, int) else None  # A window has only one.
    return [chosen.data, stream, chosen.skip, chosen.count]


def _later_options(wanted: Measurement, settings: Settings) -> dict[str, Any]:
    """Each is left out where it changes nothing, so that a stored result keeps its id."""
    own = "float32" if settings.precision == "float32" else "trained"
    options: dict[str, Any] = {
        "precision": wanted.precision != own and wanted.precision,
        "draws for each example": problem_of(wanted.selection).draws_as_it_encodes,
    }
    if not isinstance(wanted, Probe):
        options["most"] = wanted.most
        options["repeats"] = wanted.may_repeat and wanted.repeats
        options["chosen on"] = sorted(digest([s.source, *_place(s)]) for s in wanted.chosen_on)
    return {name: value for name, value in options.items() if value}


def _canonical(content: Any) -> Any:
    match content:
        case float() if content.is_integer():
            return int(content)
        case dict():
            return {key: _canonical(value) for key, value in content.items()}
        case list() | tuple():
            return [_canonical(item) for item in content]
    return content
