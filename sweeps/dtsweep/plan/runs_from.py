"""`runs_from`: the cells of other sweeps, with those of their runs that can be measured."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from dtcore.plugins.classes import code_of
from dtsweep.cells.blueprints import Blueprint, Stated, matches, measuring
from dtsweep.cells.build import resolve
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.load import LoadedSpec
from dtsweep.store import migrate
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import code_name
from dtsweep.store.records import Cell, Resources, Sweep
from dtsweep.store.redaction import withheld_among
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.weights import why_unusable
from dtsweep.text.errors import UserError
from dtsweep.text.words import listing, qualified
from dtsweep.user_code.checks import with_dependencies
from dtsweep.user_code.reuse import what_changed

KEY = ("runs_from",)
TRAINING_SECTIONS = (
    "base",
    "arms",
    "ablate",
    "grid",
    "zip",
    "exclude",
    "seeds",
    "search",
    "match",
    "keep_epochs",
)


class Borrowed(NamedTuple):
    blueprints: list[Blueprint]
    baseline: str
    notices: tuple[str, ...]


def borrow(loaded: LoadedSpec, store: Store, catalog: Catalog) -> Borrowed:
    spec, say = loaded.spec, loaded.document.say
    training = [name for name in TRAINING_SECTIONS if name in spec.model_fields_set]
    if training := training + [name for name in loaded.overrides if name != "data_source"]:
        cause = "is for training, and `runs_from` trains nothing. To choose runs, use `where`"
        ends = {"seeds": ", as in `where: {seed: [0, 1]}`."}
        raise UserError(*(say((name,), cause + ends.get(name, ".")) for name in training))
    sources = [_source(name, loaded, store) for name in dict.fromkeys(spec.runs_from)]
    cells = [
        replace(cell, arm=qualified(each.name if len(sources) > 1 else None, cell.arm))
        for each in sources
        for cell in _chosen(each, spec.where)
    ]
    if not cells:
        names = listing([f'"{each.name}"' for each in sources])
        raise UserError(say(("where",), f"matches no cell of {names}. Correct it."))
    found = {run for cell in cells for run in cell.runs.values()}
    for run in (run for run in spec.where.get("run_id", ()) if run not in found):
        raise UserError(say(("where", "run_id"), f"has {run}, which is none of the chosen runs."))
    blueprints, notices, ancestry = [], [], Ancestry(store)
    for cell in cells:
        then = cell.settings
        if withheld := withheld_among(then.own):
            cause = f"has runs that came in a pack without their setting {withheld[0]}."
            raise UserError(say(KEY, f"{cause} Run their spec with it, which reuses them."))
        now = with_dependencies(replace(then, code=code_of(then.classes), depends_on=()), catalog)
        stored = (store.run(run_id) for run_id in cell.runs.values() if run_id)
        if (
            not migrate.is_current(then.code, then.classes, store.code)
            or not set(then.depends_on) <= set(now.depends_on)
            or any(what_changed(run, now, catalog) for run in stored)
        ):
            cause = "was trained with other code, files or packages than are here now."
            kept = store.code / code_name(then.code, then.depends_on)
            raise UserError(say(KEY, f"{cause} Put back what {kept} has, or run the sweep again."))
        runs = {}
        for trial in trials_of([cell], store):
            if trial.record is None or trial.record.state == "partial":
                notices.append(f"{trial.label} is left out: it has not finished training.")
            elif why := why_unusable(store.run(trial.run_id or ""), trial.record):
                notices.append(f"{trial.label} is left out: {why}.")
            else:
                runs[trial.seed] = trial.run_id
        if runs:
            blueprints.append(
                _blueprint(loaded, replace(cell, runs=runs, settings=now), ancestry, catalog)
            )
    if not blueprints:
        raise UserError(say(KEY, "has no run that can be measured."), *notices)
    arms = [blueprint.arm for blueprint in blueprints]
    if spec.baseline not in (None, *arms):
        raise UserError(say(("baseline",), f"is no arm. Choose from: {', '.join(arms)}."))
    first = qualified(sources[0].name if len(sources) > 1 else None, sources[0].baseline)
    return Borrowed(blueprints, spec.baseline or (first if first in arms else arms[0]), (*notices,))


def _source(name: str, loaded: LoadedSpec, store: Store) -> Sweep:
    try:
        return store.sweep(name)
    except UserError as error:
        cause = f"cannot be read. {error}"
    if store.run(name).record():
        cause = f"is a run. Name its sweep here, and add `where: {{run_id: {name}}}`."
    raise UserError(loaded.document.say(KEY, cause))


def _chosen(source: Sweep, where: Mapping[str, list[Any]]) -> Iterator[Cell]:
    """The cells that match, with those of their runs that do."""
    of_cells = {name: own for name, own in where.items() if name not in ("seed", "run_id")}
    for cell in (c for c in source.tested_cells if matches(of_cells, c.arm, c.settings)):
        runs = {
            seed: run
            for seed, run in cell.runs.items()
            if seed in where.get("seed", [seed]) and run in where.get("run_id", [run])
        }
        if runs:
            yield replace(cell, runs=runs)


def _blueprint(loaded: LoadedSpec, cell: Cell, ancestry: Ancestry, catalog: Catalog) -> Blueprint:
    stated: Stated = {name: (v, KEY) for name, v in cell.settings.flat().items() if name != "seed"}
    evaluate, probes = measuring(loaded.spec, {}, ())
    if source := loaded.overrides.get("data_source"):
        elsewhere = {"data_source": source}
        evaluate = {key: entry.model_copy(update=elsewhere) for key, entry in evaluate.items()}
        probes = {key: entry.model_copy(update=elsewhere) for key, entry in probes.items()}
    if probes and not loaded.spec.evaluate:  # Its default must not hold up what was asked for.
        (default,) = evaluate.values()
        test = resolve(default, cell.settings, "test", catalog)
        evaluate = evaluate if catalog.fingerprint(test.selection) else {}
    return Blueprint(
        arm=cell.name if cell.sample else cell.arm,
        axes=() if cell.sample else cell.axes,
        stated=stated,
        evaluate=evaluate,
        probes=probes,
        resources=Resources(**loaded.spec.resources),
        ancestry=ancestry,
        borrows=cell,
    )
