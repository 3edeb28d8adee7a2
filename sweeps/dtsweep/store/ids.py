"""Names made from content. Stored results are found by these, so they must never drift.

A part says which of its settings are in a run's id, and in what form.
A change to what training or evaluation computes needs a new version number here.
"""

import base64
import hashlib
import json
from typing import Any

from dtcore.config import Settings
from dtcore.config.evaluation import RESTART_KEYS
from dtcore.config.parts import all_our_settings, method_of, our_settings, own_settings, parts_of
from dtcore.config.settings import COMMON
from dtcore.data import Selection, split_selections
from dtcore.plugins.classes import is_plugin
from dtcore.problems.arrays import Layout
from dtsweep.store.records import Measurement, Probe

TRAINING_VERSION = 1
EVALUATION_VERSION = 1
PROBE_VERSIONS = {"alignment": 2, "bit_flip": 2, "perturb": 1, "convergence": 1}
RESTARTS_VERSION = 2
NEVER_IN_AN_ID = tuple(name for name, setting in COMMON.items() if not setting.about.in_id)
_PLACED_BY_HAND = {"rule", "patience", "confidence", "precision", *RESTART_KEYS}
"""Stored ids have these options in places of their own. Any other joins the id by its key."""
SLOW = "without fast paths"
SHARED_PREFIX = 12
"""Runs that differ only in their footprints have so many letters of their ids in common."""


def digest(content: Any) -> str:
    text = json.dumps(_canonical(content), sort_keys=True, separators=(",", ":"))
    # Not hexadecimal, of which a spreadsheet takes some for numbers.
    return base64.b32encode(hashlib.sha256(text.encode()).digest()).decode().lower()[:16]


def unused_settings(settings: Settings) -> set[str]:
    """The settings that mean nothing to this run. A user's net or method may read any of ours."""
    if may_read_all(settings):
        return foreign(settings)
    return (idle(settings) - dict(settings.own).keys()) | foreign(settings)


def may_read_all(settings: Settings) -> bool:
    """Only a net and a method are given the settings."""
    return is_plugin(settings.model) or is_plugin(settings.method or "")


def idle(settings: Settings) -> set[str]:
    """The settings that no code of ours reads in this run."""
    parts = parts_of(settings)
    declared = {name for kind in parts for name in our_settings(kind)}
    ignored = {name for kind in parts for name in kind.idle_settings(settings)}
    return (all_our_settings().keys() - declared) | ignored


def foreign(settings: Settings) -> set[str]:
    """The user's own settings that none of this run's parts declares."""
    taken = {name for each in settings.classes for name in own_settings(each)}
    taken |= {name for kind in parts_of(settings) for name in our_settings(kind)}
    return (
        dict(settings.own).keys()
        - taken
        - (all_our_settings().keys() if may_read_all(settings) else set())
    )


def settings_in_id(settings: Settings) -> dict[str, Any]:
    """All that decides a run's result, apart from its data."""
    kept = as_declared(settings)
    if may_read_all(settings):
        usual = (COMMON | all_our_settings()).items()
        values = (
            (name, getattr(settings, name, each.default), each.default) for name, each in usual
        )
        kept["as stated"] = {
            n: v for n, v, default in values if v != default and n not in NEVER_IN_AN_ID
        }
    return kept | ({"depends on": settings.depends_on} if settings.depends_on else {})


def as_declared(settings: Settings) -> dict[str, Any]:
    """The settings that the trainer and the parts declare, in one form for all that act alike."""
    kept, declared = _common(settings), dict(COMMON)
    for kind in parts_of(settings):
        declared |= (ours := our_settings(kind))
        kept |= {name: getattr(settings, name, each.default) for name, each in ours.items()}
        kept |= kind.values_in_id(settings)
    as_before = {
        n for n, each in declared.items() if each.about.added and kept.get(n) == each.default
    }
    kept = {name: kept[name] for name in kept.keys() - as_before - idle(settings)}
    if settings.layout:  # A class that only a test file has still widens the net.
        kept["data classes"] = (layout := Layout.of(settings.layout)).classes
        kept |= {"data vocabulary": layout.form["vocabulary"]} if layout.form else {}
    own = {name for each in settings.classes for name in own_settings(each)}
    kept |= {name: value for name, value in settings.own if name in own}
    return kept | ({"code": settings.code} if settings.code else {})


def _common(settings: Settings) -> dict[str, Any]:
    kept = {name: getattr(settings, name) for name in COMMON if name not in NEVER_IN_AN_ID}
    kept["train_examples"] = settings.train_examples or settings.train_data
    kept["lr_milestones"] = sorted(m for m in settings.lr_milestones if m < settings.epochs)
    if settings.scheduler == "step" and (not kept["lr_milestones"] or settings.lr_factor == 1):
        kept["scheduler"] = "constant"
    if kept["scheduler"] != "step":
        del kept["lr_milestones"], kept["lr_factor"]
    if settings.warmup_epochs <= 1:
        del kept["warmup_epochs"]
    kept["train_mix"] = tuple(size for size in settings.train_sizes if size != settings.train_data)
    kept["curriculum"] = settings.curriculum and bool(kept["train_mix"])
    if settings.val_data == settings.train_data:
        kept["val_data"] = None
    method = method_of(settings)
    usual = method.trained_depth(settings, settings.val_data or settings.train_data)
    if (
        len(
            {
                method.iterations_possible(settings, n)
                for n in (settings.val_iterations or usual, usual)
            }
        )
        == 1
    ):
        kept["val_iterations"] = None
    if settings.val_examples and settings.val_examples == split_selections(settings)[1].count:
        kept["val_examples"] = None
    return kept | {"ema": settings.ema or None}


def code_name(code: str, depends_on: object) -> str:
    """One name for a user's code together with the packages and the files that it depends on."""
    return f"{code}-{digest(depends_on)}" if depends_on else code


def run_id(settings: Settings, fingerprint: str, *, fast: bool = True) -> str:
    """Whoever turns off the fast paths must not be given a result that was made with them."""
    return digest(
        [TRAINING_VERSION, fingerprint, settings_in_id(settings), *([] if fast else [SLOW])]
    )


def measurement_id(wanted: Measurement, fingerprint: str, settings: Settings) -> str:
    examples, options = [fingerprint, *_place(wanted.selection)], _later_options(wanted, settings)
    later = [options] if options else []
    if isinstance(wanted, Probe):
        given = {name: v for name, v in vars(wanted.options).items() if v is not None}
        return digest(
            [PROBE_VERSIONS[wanted.options.kind], examples, given, wanted.checkpoint, *later]
        )
    reading: list[Any] = [wanted.iterations, wanted.rule, wanted.checkpoint]
    reading += [wanted.patience, wanted.confidence] if wanted.rule == "settled" else []
    own = [sorted(wanted.metrics), wanted.code] if wanted.metrics else []
    return digest([EVALUATION_VERSION, examples, reading, *own, *later])


def _place(chosen: Selection) -> list[Any]:
    stream = chosen.stream if chosen.difficulty.size else None  # A window has only one.
    return [chosen.difficulty.as_numbers, stream, chosen.skip, chosen.count]


def _later_options(wanted: Measurement, settings: Settings) -> dict[str, Any]:
    """Each is left out where it changes nothing, so that a stored result keeps its id."""
    own = "float32" if settings.precision == "float32" else "trained"
    options: dict[str, Any] = {
        "precision": wanted.precision != own and wanted.precision,
        "draws for each example": wanted.selection.maker.draws_as_it_encodes,
        SLOW: not wanted.fast,
    }
    if not isinstance(wanted, Probe):
        options["most"] = wanted.most
        options["restarts"] = wanted.restarts and [RESTARTS_VERSION, vars(wanted.restarts)]
        options["repeats"] = wanted.may_repeat and wanted.repeats
        options["chosen on"] = sorted(digest([s.source, *_place(s)]) for s in wanted.chosen_on)
    in_use = {name: value for name, value in options.items() if value}
    if isinstance(wanted, Probe):
        return in_use
    stated = wanted.options.to_keys().items()
    return in_use | {key: value for key, value in stated if key not in _PLACED_BY_HAND}


def _canonical(content: Any) -> Any:
    match content:
        case float() if content.is_integer():
            return int(content)
        case dict():
            return {key: _canonical(value) for key, value in content.items()}
        case list() | tuple():
            return [_canonical(item) for item in content]
    return content
