"""All that knows a store of format 1. Records are brought to today's shape as they are read.

Their files are never rewritten for that. Checkpoints, and the settings in a record, are migrated by
`dtcore.config.migrate`. The values here are those of the past: never change one.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dtcore.config import Settings, migrate
from dtcore.config.parts import our_settings, parts_of
from dtcore.plugins.classes import all_sources, code_of, is_plugin
from dtcore.plugins.sources import Sources
from dtcore.plugins.syntax import fingerprint
from dtcore.problems.arrays import Layout
from dtsweep.store import ids
from dtsweep.store.columns import BESIDE_SETTINGS
from dtsweep.store.records import Cell, EvaluationResult, ProbeResult, RunRecord, Sweep

Json = dict[str, Any]

GATES = {"rnn": 1, "lstm": 4, "gru": 3}
SHAPES = {  # Channels, axes and classes. For a sequence: its inputs, 0 and its outputs.
    **{"prefix_sums": (1, 1, 2), "mazes": (3, 2, 2), "chess": (12, 2, 2), "parity": (0, 0, 2)},
    **{"logic": (102, 0, 2), "addition": (50, 0, 66), "sort": (2, 0, 15), "text": (256, 0, 256)},
}
HALTING = ("tau", "tau_start", "halting_bias", "halting_reads", "unshared_steps")
READ_BY = {
    **{"mazes": ("loops",), "parity": ("input_bits", "scattered")},
    **dict.fromkeys(("dt", "feedforward"), ("recall", "blocks", "group_norm", "patch_size")),
    "dt_l": ("recall", "blocks", "patch_size"),
    "act": (*HALTING, "ponder_target", "epsilon", "sampled_halting"),
    "ponder": (*HALTING, "ponder_prior"),
    **dict.fromkeys(("adam", "adamw", "radam"), ("beta1", "beta2")),
    **dict.fromkeys(("sgd", "muon"), ("momentum",)),
}


def record(stored: Json, kind: type) -> Json:
    if kind is Sweep:
        return stored | {"cells": [_cell(each) for each in stored["cells"]]}
    if issubclass(kind, Cell):
        return _cell(stored)
    if kind is RunRecord:
        return stored | {
            "settings": migrate.settings(stored["settings"]),
            "segments": stored["stints"],
        }
    if kind is EvaluationResult:
        return stored | {
            "evaluation": _wanted(stored["evaluation"]),
            "snapshots": stored.get("film"),
        }
    return stored | {"probe": _wanted(stored["probe"])} if kind is ProbeResult else stored


def _cell(stored: Json) -> Json:
    """A user's setting could have the name of a column, and now gets `own_` before that."""

    def renamed(name: str) -> str:
        return "own_" * (name in BESIDE_SETTINGS) + name

    settings, sample = migrate.settings(stored["settings"]), stored.get("sample")
    settings["own"] = [(renamed(name), value) for name, value in settings.get("own", ())]
    return stored | {
        "settings": settings,
        "axes": [*map(renamed, stored["axes"])],
        "sample": sample and sample | {"parameters": [*map(renamed, sample["parameters"])]},
        "evaluations": [*map(_wanted, stored["evaluations"])],
        "probes": [*map(_wanted, stored.get("probes", ()))],
        "net": _net(Settings(**settings), stored.get("own_parameters")),
    }


def _wanted(stored: Json) -> Json:
    """A selection kept a user's settings apart from ours."""
    chosen = stored["selection"]
    options = [*chosen.get("own", ()), *chosen.get("options", ())]
    return stored | {"selection": chosen | {"options": options}}


def _net(run: Settings, counted: int | None) -> Json:
    """Cells had no facts about their nets, which were worked out from the settings."""
    one_step = run.model in GATES and run.halting == "none"
    names = (run.problem, run.model, run.halting, run.optimizer)
    read = {"alpha", "label_smoothing"}.union(*(READ_BY.get(name, ()) for name in names))
    unused = (migrate.OF_PARTS.keys() - read) | ({"max_iters"} if one_step else set())
    return {
        "parameters": counted if run.code else _parameters(run),
        "reads_tokens": run.model in GATES,
        "deepest": 1 if one_step else run.max_iters if run.model == "feedforward" else None,
        "unused": () if run.code else sorted(unused),
    }


def _parameters(run: Settings) -> int:
    layout, width, halts = Layout.of(run.layout), run.width, run.halting != "none"
    of_arrays = (layout.channels, max(map(len, layout.shapes.values()), default=1), layout.classes)
    inputs, axes, outputs = SHAPES.get(run.problem, of_arrays)
    sets, count = 1 + (halts and run.unshared_steps), (width + 1) * halts
    if gates := GATES.get(run.model, 0) * width:
        inputs = inputs or run.input_bits or run.train_data
        return int(count + sets * gates * (inputs + width + 2) + gates + (width + 1) * outputs)
    inputs, outputs = (each * run.patch_size**axes for each in (inputs, outputs))
    first, second = (width, width // 2) if axes == 1 else (32, 8)
    blocks = run.blocks * (run.max_iters if run.model == "feedforward" else sets)
    squares = 2 * blocks + (run.recall or run.model == "dt_l")
    kernels = (inputs * (1 + run.recall) + squares * width + first) * width + (
        first + outputs
    ) * second
    if run.model == "dt_l":
        count += 2 * (width + first + second) + (run.recall + blocks) * width + outputs
    return int(count + kernels * 3**axes)


# A user's code was known by its text, and the id of its run left out what our own parts ignored.


def earlier_run_id(settings: Settings, data: str) -> str:
    """The id that a run with a user's class had. Its `code` must be the one of that time."""
    kept = ids.as_declared(settings)
    if is_plugin(settings.model):
        ours = {n: getattr(settings, n) for n in READ_BY["dt"]}
        later = [n for n in ("blocks", "patch_size") if ours[n] == migrate.OF_PARTS[n]]
        kept = {n: value for n, value in ours.items() if n not in later} | kept
        if "group_norm" in our_settings(parts_of(settings)[1]):
            kept["dtcore_revision"] = 1
    return ids.digest([ids.TRAINING_VERSION, data, kept])


def earlier_run_ids(
    settings: Settings, code_folder: Path, data_with: Callable[[str], str | None]
) -> Iterator[str]:
    """The ids that this run may be stored under. `data_with` is given the problem's code."""
    of_problem = {source.module for source in all_sources([settings.problem])}
    for copy in _earlier_copies(settings.classes, settings.code, code_folder):
        problem = tuple(source for source in copy if source.module in of_problem)
        if not settings.depends_on and (data := data_with(migrate.text_fingerprint(problem))):
            yield earlier_run_id(replace(settings, code=migrate.text_fingerprint(copy)), data)
        if data := data_with(migrate.wide_fingerprint([settings.problem], problem)):
            code = migrate.wide_fingerprint(settings.classes, copy)
            yield ids.run_id(replace(settings, code=code), data)


def trained_alike(stored: Settings, wanted: Settings) -> bool:
    """Whether a run under such an id had every value that its classes are now given."""
    used = {name for kind in parts_of(wanted) for name in our_settings(kind)}
    ignored = ids.unused_settings(wanted) | set(ids.NEVER_IN_AN_ID)
    names = (
        wanted.flat().keys() & stored.flat().keys() - ignored if ids.may_read_all(wanted) else ()
    )
    hidden = used & dict(stored.own).keys()  # Our part did not get the user's value.
    return all(stored.value(n) == wanted.value(n) for n in names) and all(
        getattr(stored, n) == getattr(wanted, n) for n in hidden
    )


def is_current(code: str, names: tuple[str, ...], code_folder: Path) -> bool:
    """As `dtcore.config.migrate.is_current`, and also after edits that change nothing."""
    copies = _earlier_copies(names, code_of(names), code_folder)
    return migrate.is_current(code, names) or any(code in _names_of(names, c) for c in copies)


def _names_of(names: tuple[str, ...], copy: Sources) -> tuple[str, str]:
    return migrate.text_fingerprint(copy), migrate.wide_fingerprint(names, copy)


@lru_cache(maxsize=64)
def _earlier_copies(names: tuple[str, ...], code: str, code_folder: Path) -> list[Sources]:
    """The store's copies of these classes that differ from them only in what does not matter."""
    copies = []
    for folder in sorted(code_folder.glob("*/")) if code else ():
        if (name := folder.name.partition("-")[0]) == code:
            continue
        with suppress(OSError, SyntaxError):
            copy = tuple(
                s._replace(text=(folder / s.relative).read_bytes()) for s in all_sources(names)
            )
            if name in _names_of(names, copy) and fingerprint(names, copy) == code:
                copies.append(copy)
    return copies
