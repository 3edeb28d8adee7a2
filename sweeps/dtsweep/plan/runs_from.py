"""`runs_from`: make blueprints that measure the finished runs of other sweeps."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from dtcore.config import Settings
from dtcore.plugins.classes import code_of
from dtsweep.cells.blueprints import Blueprint, SpecValueError, matches, tests_and_probes
from dtsweep.cells.build import resolve_test
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.load import LoadedSpec
from dtsweep.store import migrate
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import code_name
from dtsweep.store.redaction import withheld_settings
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell, Resources, Sweep
from dtsweep.store.weights import why_unusable
from dtsweep.text.errors import UserError
from dtsweep.text.words import listing, with_sweep_name
from dtsweep.user_code.checks import with_dependencies
from dtsweep.user_code.reuse import what_changed

KEY = ("runs_from",)
GRID_SECTIONS = ("variables", "base", "arms", "ablate", "grid", "zip", "exclude")
TRAINING_SECTIONS = (*GRID_SECTIONS, "seeds", "search", "match", "keep_epochs")


def blueprints_from_sweeps(
    loaded: LoadedSpec, store: Store, catalog: Catalog
) -> tuple[list[Blueprint], str, tuple[str, ...]]:
    """Return the blueprints, the baseline's arm, and a notice of each run that is left out."""
    spec, say = loaded.spec, loaded.document.say
    training = [name for name in TRAINING_SECTIONS if name in spec.model_fields_set]
    training += [name for name in loaded.overrides if name != "data_source"]
    if training:
        cause = "is for training, and `runs_from` trains nothing. To choose runs, use `where`"
        endings = {"seeds": ", as in `where: {seed: [0, 1]}`."}
        raise UserError(*(say((name,), cause + endings.get(name, ".")) for name in training))
    sweeps = [_read_sweep(name, store) for name in dict.fromkeys(spec.runs_from)]

    def arm_name(sweep: Sweep, arm: str) -> str:
        return with_sweep_name(sweep.name if len(sweeps) > 1 else None, arm)

    cells = [
        replace(cell, arm=arm_name(sweep, cell.arm))
        for sweep in sweeps
        for cell in _matching_cells(sweep, spec.where)
    ]
    if not cells:
        names = listing([f'"{sweep.name}"' for sweep in sweeps])
        raise SpecValueError(("where",), f"matches no cell of {names}. Correct it.")
    for run_id in spec.where.get("run_id", ()):
        if not any(run_id in cell.runs.values() for cell in cells):
            cause = f"has {run_id}, which is none of the chosen runs."
            raise SpecValueError(("where", "run_id"), cause)

    blueprints, notices, ancestry = [], [], Ancestry(store)
    for cell in cells:
        settings, runs = _with_current_code(cell, store, catalog), {}
        for trial in trials_of([cell], store):
            if trial.record is None or trial.record.state == "partial":
                notices.append(f"{trial.label} is left out: it has not finished training.")
            elif why := why_unusable(store.run(trial.run_id or ""), trial.record):
                notices.append(f"{trial.label} is left out: {why}.")
            else:
                runs[trial.seed] = trial.run_id
        if runs:
            source = replace(cell, runs=runs, settings=settings)
            blueprints.append(_blueprint(loaded, source, ancestry, catalog))
    if not blueprints:
        raise UserError(say(KEY, "has no run that can be measured."), *notices)
    arms = [blueprint.arm for blueprint in blueprints]
    if spec.baseline not in (None, *arms):
        raise SpecValueError(("baseline",), f"is no arm. Choose from: {', '.join(arms)}.")
    inherited = arm_name(sweeps[0], sweeps[0].baseline)
    return blueprints, spec.baseline or (inherited if inherited in arms else arms[0]), (*notices,)


def _read_sweep(name: str, store: Store) -> Sweep:
    try:
        return store.sweep(name)
    except UserError as error:
        cause = f"cannot be read. {error}"
    if store.run(name).record():
        cause = f"is a run. Name its sweep here, and add `where: {{run_id: {name}}}`."
    raise SpecValueError(KEY, cause)


def _matching_cells(sweep: Sweep, where: Mapping[str, list[Any]]) -> Iterator[Cell]:
    """Yield the cells that match `where`, each with only its matching runs."""
    of_cells = {name: values for name, values in where.items() if name not in ("seed", "run_id")}
    for cell in sweep.tested_cells:
        runs = {
            seed: run_id
            for seed, run_id in cell.runs.items()
            if seed in where.get("seed", [seed]) and run_id in where.get("run_id", [run_id])
        }
        if runs and matches(of_cells, cell.arm, cell.flat()):
            yield replace(cell, runs=runs)


def _with_current_code(cell: Cell, store: Store, catalog: Catalog) -> Settings:
    """Fingerprint the user's code as it is now, and refuse the cell if its runs had other code."""
    stored = cell.settings
    if withheld := withheld_settings(stored.own):
        cause = f"has runs that came in a pack without their setting {withheld[0]}."
        raise SpecValueError(KEY, f"{cause} Run their spec with it, which reuses them.")
    now = with_dependencies(replace(stored, code=code_of(stored.classes), depends_on=()), catalog)
    if (
        not migrate.is_current(stored.code, stored.classes, store.code)
        or not set(stored.depends_on) <= set(now.depends_on)
        or any(what_changed(store.run(run), now, catalog) for run in cell.runs.values() if run)
    ):
        cause = "was trained with other code, files or packages than are here now."
        copy = store.code / code_name(stored.code, stored.depends_on)
        raise SpecValueError(KEY, f"{cause} Put back what {copy} has, or run the sweep again.")
    return now


def _blueprint(loaded: LoadedSpec, cell: Cell, ancestry: Ancestry, catalog: Catalog) -> Blueprint:
    evaluate, probes = tests_and_probes(loaded.spec, {}, ())
    if data_source := loaded.overrides.get("data_source"):
        update = {"data_source": data_source}
        evaluate = {key: entry.model_copy(update=update) for key, entry in evaluate.items()}
        probes = {key: entry.model_copy(update=update) for key, entry in probes.items()}
    if probes and not loaded.spec.evaluate:  # The default test must not hold up the probes.
        (default,) = evaluate.values()
        if not catalog.fingerprint(resolve_test(default, cell.settings, "test", catalog).selection):
            evaluate = {}
    return Blueprint(
        arm=cell.name if cell.sample else cell.arm,
        axes=() if cell.sample else cell.axes,
        stated={name: (v, KEY) for name, v in cell.settings.flat().items() if name != "seed"},
        evaluate=evaluate,
        probes=probes,
        resources=Resources(**loaded.spec.resources),
        ancestry=ancestry,
        source=cell,
    )
