"""What a spec asks for, checked and named. Nothing here writes or trains."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dtcore.config.declaration import Effect
from dtcore.config.settings import GENERATED
from dtcore.data import Selection, all_selections
from dtcore.plugins.classes import is_plugin
from dtsweep.cells.array_data import with_layouts
from dtsweep.cells.blueprints import Blueprint, SpecValueError, baseline_of, expand, seed_list
from dtsweep.cells.build import build_cell
from dtsweep.cells.checks import CHECKED_EFFECTS, cell_mistakes
from dtsweep.cells.init_from import misfit, with_parents
from dtsweep.cells.overlaps import unchecked
from dtsweep.plan.estimate.memory import memory_warning
from dtsweep.plan.match import matched
from dtsweep.plan.overridden import overridden_values
from dtsweep.plan.runs_from import borrow
from dtsweep.plan.warnings import overridden_arms, warnings, without_effect
from dtsweep.search.checks import search_mistakes
from dtsweep.search.space import Space
from dtsweep.search.studies import Study, studies_of
from dtsweep.search.study_ids import named
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.document import Mistake
from dtsweep.spec.load import LoadedSpec, load_spec
from dtsweep.spec.report_checks import clashing_labels, unknown_names
from dtsweep.spec.schema import Growing
from dtsweep.store.catalog import Catalog, DataKey, key_of
from dtsweep.store.folders import Folders
from dtsweep.store.records import Cell, Sweep
from dtsweep.store.store import Store
from dtsweep.text.captured_output import captured
from dtsweep.text.errors import UserError, suggest
from dtsweep.user_code.checks import forget_tryouts


@dataclass(frozen=True, kw_only=True)
class Plan:
    """A grid has cells and a search has studies, whose cells are not known in advance."""

    sweep: Sweep
    """The whole sweep's record, whatever `--only` says."""
    studies: tuple[Study, ...]
    only: tuple[str, ...]
    warnings: tuple[str, ...]
    classes: tuple[str, ...]
    """Those of the user's that its runs may have."""
    log: tuple[str, ...] = ()
    """The loggers' names."""
    matches: tuple[str, ...] = ()
    """What `match` chose, in sentences."""
    first_seeds: int | None = None
    """Under `seeds: {start, most}`, the start. The sweep then has every seed that it may use."""

    def includes(self, arm: str) -> bool:
        return not self.only or arm in self.only

    @property
    def chosen_cells(self) -> list[Cell]:
        return [cell for cell in self.sweep.cells if self.includes(cell.arm)]

    @property
    def chosen_studies(self) -> list[Study]:
        return [study for study in self.studies if self.includes(study.blueprint.arm)]

    def stored_data(self) -> list[DataKey]:
        """The imported data sets that are needed."""
        return [
            key for key in _data(self.chosen_cells, self.chosen_studies) if key.name != GENERATED
        ]

    def missing_data(self, catalog: Catalog) -> list[str]:
        """How to get each data set that is needed and not there."""
        return [catalog.how_to_get(key) for key in self.stored_data() if not catalog.find(key)]


def plan_for(
    spec: str,
    sets: Sequence[str],
    name: str | None,
    only: Sequence[str],
    folders: Folders,
    *,
    debug: bool = False,
) -> Plan:
    """The plan for the arguments of `dtsweep run`.

    A user's code is tried in silence. With `debug`, code that fails is tried again aloud.
    """
    try:
        with captured():
            return _planned(spec, sets, name, only, folders)
    except UserError:
        if not debug:
            raise
    forget_tryouts()
    return _planned(spec, sets, name, only, folders)


def _planned(
    spec: str, sets: Sequence[str], name: str | None, only: Sequence[str], folders: Folders
) -> Plan:
    words = ["dtsweep", "run", spec, *(word for each in sets for word in ("--set", each))]
    command = shlex.join(words + (["--name", name] if name else []))
    store = Store(folders.results)

    def classes_of(sweep: str) -> set[str]:
        cells = store.sweep(sweep).cells if sweep in store.sweep_names() else ()
        return {name for cell in cells for name in cell.settings.classes}

    loaded = load_spec(spec, sets, name, classes_of)
    try:
        return make_plan(loaded, Catalog(folders.data), store, only=only, command=command)
    except SpecValueError as error:
        raise UserError(loaded.document.say(*error.args)) from None


def make_plan(
    loaded: LoadedSpec,
    catalog: Catalog,
    store: Store,
    *,
    only: Sequence[str] = (),
    command: str = "",
) -> Plan:
    spec, say = loaded.spec, loaded.document.say
    blueprints, baseline, notices = (
        borrow(loaded, store, catalog)
        if spec.runs_from
        else (expand(loaded, Ancestry(store)), baseline_of(spec), ())
    )
    if not spec.runs_from and (idle := list(overridden_values(loaded, blueprints))):
        raise UserError(*(say(*mistake) for mistake in idle))
    seeds, growing = seed_list(spec.seeds), spec.seeds if isinstance(spec.seeds, Growing) else None
    blueprints, matches = matched(with_layouts(blueprints, loaded, catalog), spec.match, baseline)
    blueprints = with_parents(blueprints, loaded, store)
    spaces = [Space(blueprint) for blueprint in blueprints]

    def corners(*effects: Effect) -> Iterator[Blueprint]:
        return (corner for space in spaces for corner in space.corners_of(*effects))

    extremes = list(corners(*CHECKED_EFFECTS))
    found = dict.fromkeys(m for corner in extremes for m in cell_mistakes(corner, catalog))
    if not found:
        found |= dict.fromkeys(_misfits(corners("net", "test length"), store))
    found |= dict.fromkeys(search_mistakes(loaded, spaces, catalog, cells_run=not found))
    refusals = [say(*mistake) for mistake in found]
    arms = list(dict.fromkeys(blueprint.arm for blueprint in blueprints))
    if spec.baseline not in (None, *arms) and spec.baseline not in spec.arms:
        baseline = arms[0]  # `--set` has replaced its part of `ablate`.
    refusals += [
        f'--only: there is no arm "{a}". {suggest(a, arms)}' for a in only if a not in arms
    ]
    if refusals:
        raise UserError(*refusals)
    schedules = corners("schedule")
    doubts = dict.fromkeys(mistake for corner in schedules for mistake in warnings(corner))
    doubts |= dict.fromkeys(without_effect(corners("other settings")))
    doubts |= dict.fromkeys((*overridden_arms(loaded), *memory_warning(extremes)))
    classes = {name for corner in corners("other settings") for name in corner.settings().classes}
    classes |= {
        name for each in blueprints for test in each.evaluate.values() for name in test.metrics
    }

    studies = named(studies_of(loaded, blueprints, catalog), loaded, store)
    cells = [] if spec.search else [build_cell(each, seeds, catalog) for each in blueprints]
    # `--set` may have changed which cells there are, and `extends` which arms.
    doubts |= dict.fromkeys(unknown_names(spec.report, [*arms, *(cell.name for cell in cells)]))
    tested = zip(blueprints, cells or [study.tested_template for study in studies], strict=True)
    blind = dict.fromkeys(
        say(*found) for each, cell in tested for found in unchecked(each, cell.evaluations, catalog)
    )
    if clashes := [say(*mistake) for mistake in clashing_labels(spec.report, arms)]:
        raise UserError(*clashes)
    sweep = Sweep(
        name=spec.name,
        description=spec.description or "",
        baseline=baseline,
        spec=loaded.as_written(),
        command=command,
        cells=tuple(cells),
        notices=notices,
        unchecked=tuple(blind),
        fingerprints={
            "/".join(filter(None, key)): catalog.fingerprint(selection) or "missing"
            for key, selection in _data(cells, studies).items()
        },
        studies={study.id: study.search.samples for study in studies},
        looks=growing.looks if growing else 1,
    )
    return Plan(
        sweep=sweep,
        studies=tuple(studies),
        only=tuple(only),
        log=tuple(spec.log),
        matches=matches,
        first_seeds=growing.first_count if growing else None,
        classes=tuple(sorted(filter(is_plugin, classes))),
        warnings=(*(say(*mistake) for mistake in doubts), *blind, *notices),
    )


def _data(cells: Sequence[Cell], studies: Sequence[Study]) -> dict[DataKey, Selection]:
    """Each data set that the cells and the studies use, with some of its examples."""
    used: list[Selection] = []
    for cell in (*cells, *(study.tested_template for study in studies)):
        used += all_selections(cell.settings) if cell.trains else ()
        used += [each.selection for each in cell.measurements]
    return {key_of(selection): selection for selection in used}


def _misfits(blueprints: Iterable[Blueprint], store: Store) -> Iterator[Mistake]:
    """A cell's parents are of one shape, so the first stands for all."""
    for each in (each for each in blueprints if each.parents):
        if cause := misfit(each.settings(), next(iter(each.parents.values())), store):
            yield each.origin("init_from"), cause
