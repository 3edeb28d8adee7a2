"""Reading what earlier releases stored: records of format 1, and the old ids of users' runs.

A record is converted in memory, and its file is never rewritten. Checkpoints, and the settings in a
record, are converted by `dtcore.config.migrate`. The values here describe the past: never edit one.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from dtcore.config import Settings, migrate
from dtcore.config.parts import built_in_settings_of, parts_of
from dtcore.plugins.classes import all_sources, code_of, is_plugin
from dtcore.plugins.sources import Sources
from dtcore.plugins.syntax import fingerprint
from dtcore.problems.arrays import Layout
from dtsweep.store import ids
from dtsweep.store.columns import RESERVED_COLUMNS
from dtsweep.store.measurements import EvaluationResult, ProbeResult
from dtsweep.store.run_records import RunRecord
from dtsweep.store.sweep_records import Cell, Sweep

Json = dict[str, Any]

GATES = {"rnn": 1, "lstm": 4, "gru": 3}
SHAPES = {  # Channels, axes and classes. For a sequence they are inputs, 0 and outputs.
    **{"prefix_sums": (1, 1, 2), "mazes": (3, 2, 2), "chess": (12, 2, 2), "parity": (0, 0, 2)},
    **{"logic": (102, 0, 2), "addition": (50, 0, 66), "sort": (2, 0, 15), "text": (256, 0, 256)},
}
HALTING = ("tau", "tau_start", "halting_bias", "halting_reads", "unshared_steps")
READ_BY = {  # The settings that each problem, net, method and optimizer read.
    **{"mazes": ("loops",), "parity": ("input_bits", "scattered")},
    **dict.fromkeys(("dt", "feedforward"), ("recall", "blocks", "group_norm", "patch_size")),
    "dt_l": ("recall", "blocks", "patch_size"),
    "act": (*HALTING, "ponder_target", "epsilon", "sampled_halting"),
    "ponder": (*HALTING, "ponder_prior"),
    **dict.fromkeys(("adam", "adamw", "radam"), ("beta1", "beta2")),
    **dict.fromkeys(("sgd", "muon"), ("momentum",)),
}


def record(stored: Json, kind: type) -> Json:
    """Convert a record of format 1 to the current format."""
    if kind is Sweep:
        return stored | {"cells": [_cell(cell) for cell in stored["cells"]]}
    if issubclass(kind, Cell):
        return _cell(stored)
    if kind is RunRecord:
        settings = migrate.settings(stored["settings"])
        return stored | {"settings": settings, "segments": stored["stints"]}
    if kind is EvaluationResult:
        evaluation = _measurement(stored["evaluation"])
        return stored | {"evaluation": evaluation, "snapshots": stored.get("film")}
    return stored | {"probe": _measurement(stored["probe"])} if kind is ProbeResult else stored


def _cell(stored: Json) -> Json:
    """Convert a cell. A user's setting with the name of a table column gets the prefix `own_`."""

    def renamed(name: str) -> str:
        return f"own_{name}" if name in RESERVED_COLUMNS else name

    settings = migrate.settings(stored["settings"])
    settings["own"] = [(renamed(name), value) for name, value in settings.get("own", ())]
    sample = stored.get("sample")
    return stored | {
        "settings": settings,
        "axes": [*map(renamed, stored["axes"])],
        "sample": sample and sample | {"parameters": [*map(renamed, sample["parameters"])]},
        "evaluations": [*map(_measurement, stored["evaluations"])],
        "probes": [*map(_measurement, stored.get("probes", ()))],
        "net": _net_facts(Settings(**settings), stored.get("own_parameters")),
    }


def _measurement(stored: Json) -> Json:
    """Join the user's settings and the built-in ones, which a selection used to store apart."""
    selection = stored["selection"]
    options = [*selection.get("own", ()), *selection.get("options", ())]
    return stored | {"selection": selection | {"options": options}}


def _net_facts(run: Settings, stored_parameters: int | None) -> Json:
    """Work out a cell's `NetFacts` from its settings, as the releases that stored none did."""
    one_step = run.model in GATES and run.halting == "none"
    parts = (run.problem, run.model, run.halting, run.optimizer)
    read = {"alpha", "label_smoothing"}.union(*(READ_BY.get(part, ()) for part in parts))
    unused = (migrate.OLD_PART_DEFAULTS.keys() - read) | ({"max_iters"} if one_step else set())
    return {
        "parameters": stored_parameters if run.code else _count_parameters(run),
        "reads_tokens": run.model in GATES,
        "deepest": 1 if one_step else run.max_iters if run.model == "feedforward" else None,
        "unused": () if run.code else sorted(unused),
    }


def _count_parameters(run: Settings) -> int:
    layout = Layout.of(run.layout)
    of_arrays = (layout.channels, max(map(len, layout.shapes.values()), default=1), layout.classes)
    inputs, axes, outputs = SHAPES.get(run.problem, of_arrays)
    width = run.width
    halts = run.halting != "none"
    copies = 2 if halts and run.unshared_steps else 1  # Of the recurrent weights.
    count = width + 1 if halts else 0  # The halting unit.
    if gates := GATES.get(run.model, 0) * width:
        inputs = inputs or run.input_bits or run.train_data
        return int(count + copies * gates * (inputs + width + 2) + gates + (width + 1) * outputs)
    inputs *= run.patch_size**axes
    outputs *= run.patch_size**axes
    first, second = (width, width // 2) if axes == 1 else (32, 8)  # The head's hidden widths.
    blocks = run.blocks * (run.max_iters if run.model == "feedforward" else copies)
    square_layers = 2 * blocks + (run.recall or run.model == "dt_l")
    kernels = (inputs * (1 + run.recall) + square_layers * width + first) * width
    kernels += (first + outputs) * second
    if run.model == "dt_l":
        count += 2 * (width + first + second) + (run.recall + blocks) * width + outputs
    return int(count + kernels * 3**axes)


# A user's code was once fingerprinted by its exact text, and its run's id left out the settings
# that the built-in parts ignored. The functions below find runs that are stored under such ids.


def earlier_run_id(settings: Settings, data: str) -> str:
    """Return the old id of a run with a user's class. `settings.code` must be the old one."""
    values = ids.canonical_settings(settings)
    if is_plugin(settings.model):
        for name in READ_BY["dt"]:
            value = getattr(settings, name)
            if name not in ("blocks", "patch_size") or value != migrate.OLD_PART_DEFAULTS[name]:
                values.setdefault(name, value)
        if "group_norm" in built_in_settings_of(parts_of(settings)[1]):
            values["dtcore_revision"] = 1
    return ids.digest([ids.TRAINING_VERSION, data, values])


def earlier_run_ids(
    settings: Settings, code_folder: Path, data_with: Callable[[str], str | None]
) -> Iterator[str]:
    """Yield the old ids that this run may be stored under.

    `data_with` gives the fingerprint of the run's data for a fingerprint of its problem's code.
    """
    problem_modules = {source.module for source in all_sources([settings.problem])}
    for copy in _earlier_copies(settings.classes, settings.code, code_folder):
        problem = tuple(source for source in copy if source.module in problem_modules)
        if not settings.depends_on and (data := data_with(migrate.text_fingerprint(problem))):
            yield earlier_run_id(replace(settings, code=migrate.text_fingerprint(copy)), data)
        if data := data_with(migrate.wide_fingerprint([settings.problem], problem)):
            code = migrate.wide_fingerprint(settings.classes, copy)
            yield ids.run_id(replace(settings, code=code), data)


def trained_alike(stored: Settings, planned: Settings) -> bool:
    """Return whether a run stored under an old id had the values that its classes get now."""
    if ids.may_read_all(planned):
        ignored = ids.unused_settings(planned) | set(ids.NEVER_IN_AN_ID)
        names = (planned.flat().keys() & stored.flat().keys()) - ignored
        if any(stored.value(name) != planned.value(name) for name in names):
            return False
    # A user's setting used to hide a built-in one of the same name from the built-in parts.
    built_in = {name for part in parts_of(planned) for name in built_in_settings_of(part)}
    hidden = built_in & dict(stored.own).keys()
    return all(getattr(stored, name) == getattr(planned, name) for name in hidden)


def is_current(code: str, names: tuple[str, ...], code_folder: Path) -> bool:
    """Return whether a stored fingerprint fits the classes, allowing for edits without effect."""
    copies = _earlier_copies(names, code_of(names), code_folder)
    is_of_a_copy = any(code in _old_fingerprints(names, copy) for copy in copies)
    return is_of_a_copy or migrate.is_current(code, names)


def _old_fingerprints(names: tuple[str, ...], copy: Sources) -> tuple[str, str]:
    return migrate.text_fingerprint(copy), migrate.wide_fingerprint(names, copy)


@lru_cache(maxsize=64)
def _earlier_copies(names: tuple[str, ...], code: str, code_folder: Path) -> list[Sources]:
    """Find the store's old copies of these classes that do the same as the current code."""
    copies = []
    for folder in sorted(code_folder.glob("*/")) if code else ():
        if (stored_as := folder.name.partition("-")[0]) == code:
            continue
        with suppress(OSError, SyntaxError):
            copy = tuple(
                source._replace(text=(folder / source.relative).read_bytes())
                for source in all_sources(names)
            )
            if stored_as in _old_fingerprints(names, copy) and fingerprint(names, copy) == code:
                copies.append(copy)
    return copies
