"""`runs_from`: the cells of another sweep, with those of their runs that can be measured."""

from dataclasses import replace
from typing import NamedTuple

from dtcore.plugins.classes import code_of
from dtsweep.datasets.catalog import Catalog
from dtsweep.errors import UserError
from dtsweep.grid.blueprints import Blueprint, Stated, matches, measuring
from dtsweep.grid.cells import resolve
from dtsweep.grid.class_mistakes import with_dependencies
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.load import LoadedSpec
from dtsweep.store import migrate
from dtsweep.store.identity import code_name
from dtsweep.store.records import Cell, Resources
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.weights import why_unusable

KEY = ("runs_from",)
TRAINING_SECTIONS = ("base", "arms", "ablate", "grid", "zip", "exclude", "seeds", "search")


class Borrowed(NamedTuple):
    blueprints: list[Blueprint]
    baseline: str
    notices: tuple[str, ...]


def borrow(loaded: LoadedSpec, store: Store, catalog: Catalog) -> Borrowed:
    spec, say = loaded.spec, loaded.document.say
    assert spec.runs_from is not None
    training = [name for name in TRAINING_SECTIONS if name in spec.model_fields_set]
    if training := training + [name for name in loaded.overrides if name != "data_source"]:
        cause = "is for training, and `runs_from` trains nothing. To choose runs, use `where`."
        raise UserError(*(say((name,), cause) for name in training))
    try:
        source = store.sweep(spec.runs_from)
    except UserError as error:
        raise UserError(say(KEY, f"cannot be read. {error}")) from None

    cells = source.tested_cells
    if not (cells := [cell for cell in cells if matches(spec.where, cell.arm, cell.settings)]):
        raise UserError(say(("where",), f'matches no cell of "{source.name}". Correct it.'))
    blueprints, notices, ancestry = [], [], Ancestry(store)
    for cell in cells:
        then = cell.settings
        now = with_dependencies(replace(then, code=code_of(then.classes)), catalog)
        if not migrate.is_current(then.code, then.classes, store.code) or then.depends_on not in (
            (),
            now.depends_on,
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
    baseline = spec.baseline or (source.baseline if source.baseline in arms else arms[0])
    return Borrowed(blueprints, baseline, tuple(notices))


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
