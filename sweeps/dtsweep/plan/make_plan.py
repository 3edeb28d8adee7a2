"""Turn a spec into a plan: its cells or studies, checked and with ids. Nothing here writes."""

import shlex
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dtcore.config.declaration import Effect
from dtcore.config.settings import GENERATED
from dtcore.data import Selection, all_selections
from dtcore.plugins.classes import is_plugin
from dtsweep.cells.blueprints import Blueprint, SpecValueError, baseline_of, expand
from dtsweep.cells.build import build_cell
from dtsweep.cells.checks import CHECKED_EFFECTS, cell_mistakes
from dtsweep.cells.data_defaults import with_data_defaults
from dtsweep.cells.init_from import parent_mistakes, with_parents
from dtsweep.cells.overlaps import unchecked_overlaps
from dtsweep.cells.seeds import seed_list
from dtsweep.plan.estimate.memory import memory_warning
from dtsweep.plan.match import match_costs
from dtsweep.plan.overridden import overridden_values, unread_variables
from dtsweep.plan.runs_from import blueprints_from_sweeps
from dtsweep.plan.warnings import overridden_arms, skipped_work, unused_part_settings
from dtsweep.search.allocation import FEWEST_WINNER_SEEDS
from dtsweep.search.checks import search_mistakes
from dtsweep.search.clock import Clock
from dtsweep.search.earlier_samples import with_earlier_samples
from dtsweep.search.space import Space
from dtsweep.search.studies import Study, studies_of
from dtsweep.search.study_ids import with_study_ids
from dtsweep.seen.ancestry import Ancestry
from dtsweep.spec.document import Mistake
from dtsweep.spec.field_types import GrowingSeeds
from dtsweep.spec.load import LoadedSpec, load_spec
from dtsweep.spec.report_checks import clashing_labels, unknown_names
from dtsweep.store.catalog import Catalog, DataKey, data_key
from dtsweep.store.folders import Folders
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell, Resources, Sweep
from dtsweep.store.tunings import with_tunings
from dtsweep.text.captured_output import captured
from dtsweep.text.errors import UserError, suggest
from dtsweep.user_code.checks import forget_dry_runs


@dataclass(frozen=True, kw_only=True)
class Plan:
    """What a spec asks for. A grid has cells, and a search has studies that will draw theirs."""

    sweep: Sweep
    """The whole sweep's record, whatever `--only` says."""
    studies: tuple[Study, ...]
    only: tuple[str, ...]
    warnings: tuple[str, ...]
    classes: tuple[str, ...]
    """The names of the user's classes and metrics that its runs may need."""
    log: tuple[str, ...]
    """The names of the loggers."""
    matches: tuple[str, ...]
    """A sentence on each value that `match` chose."""
    first_seeds: int | None
    """Under `seeds: {start, most}`, the start. The sweep then has every seed that it may use."""

    def includes(self, arm: str) -> bool:
        return not self.only or arm in self.only

    @property
    def chosen_cells(self) -> list[Cell]:
        return [cell for cell in self.sweep.cells if self.includes(cell.arm)]

    @property
    def chosen_studies(self) -> list[Study]:
        return [study for study in self.studies if self.includes(study.blueprint.arm)]

    @property
    def resources(self) -> set[Resources]:
        """All that the chosen arms' trials ask for."""
        cells = [*self.chosen_cells, *(study.template for study in self.chosen_studies)]
        return {cell.resources for cell in cells}

    def clock(self, store: Store, began: float | None = None) -> Clock | None:
        """Return the clock of a budget in hours, for a launch that began then, or else now."""
        if not (self.studies and self.studies[0].hours):
            return None
        chosen = [study.id for study in self.chosen_studies]
        return Clock(self.studies, chosen, self.sweep.name, store, began or time.monotonic())

    def stored_data(self) -> list[DataKey]:
        """List the imported data sets that the chosen arms need."""
        keys = _data_sets(self.chosen_cells, self.chosen_studies)
        return [key for key in keys if key.name != GENERATED]

    def missing_data(self, catalog: Catalog) -> list[str]:
        """Say how to get each data set that is needed and not imported."""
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
    """Make the plan for the arguments of `dtsweep run`.

    What a user's code prints is hidden. With `debug`, code that fails is run again and shown.
    """
    command, store = ["dtsweep", "run", spec], Store(folders.results)
    for assignment in sets:
        command += ["--set", assignment]
    if name:
        command += ["--name", name]

    def classes_of(sweep: str) -> set[str]:
        cells = store.sweep(sweep).cells if sweep in store.sweep_names() else ()
        return {name for cell in cells for name in cell.settings.classes}

    def attempt() -> Plan:
        loaded = load_spec(spec, sets, name, classes_of, folders.results)
        try:
            return make_plan(loaded, Catalog(folders.data), store, only, shlex.join(command))
        except SpecValueError as error:
            raise UserError(loaded.document.say(*error.args)) from None

    try:
        with captured():
            return attempt()
    except UserError:
        if not debug:
            raise
    forget_dry_runs()
    return attempt()


def make_plan(
    loaded: LoadedSpec, catalog: Catalog, store: Store, only: Sequence[str] = (), command: str = ""
) -> Plan:
    spec, say = loaded.spec, loaded.document.say

    # Expand the spec into one blueprint for each cell or study.
    if spec.runs_from:
        blueprints, baseline, notices = blueprints_from_sweeps(loaded, store, catalog)
    else:
        blueprints, baseline, notices = expand(loaded, Ancestry(store)), baseline_of(spec), ()
        unused = [*overridden_values(loaded, blueprints), *unread_variables(loaded, blueprints)]
        if unused:
            raise UserError(*(say(*mistake) for mistake in unused))
    blueprints = with_data_defaults(blueprints, loaded, catalog)
    blueprints, matches = match_costs(blueprints, spec.match, baseline)
    blueprints, parents_to_run = with_parents(blueprints, loaded, store)
    arms = list(dict.fromkeys(blueprint.arm for blueprint in blueprints))
    if spec.baseline not in (None, *arms) and spec.baseline not in spec.arms:
        baseline = arms[0]  # The baseline was an arm of `ablate` that `--set` has replaced.

    # Check them. A search is checked at the corners of its space, and a grid's cell is one corner.
    spaces = [Space(blueprint) for blueprint in blueprints]

    def corners(*effects: Effect) -> Iterator[Blueprint]:
        return (corner for space in spaces for corner in space.corners_of(*effects))

    extremes = list(corners(*CHECKED_EFFECTS))
    mistakes = [mistake for corner in extremes for mistake in cell_mistakes(corner, catalog)]
    mistakes = mistakes or list(parent_mistakes(corners("net", "test length"), store))
    mistakes += list(search_mistakes(loaded, spaces, catalog, cells_run=not mistakes))
    errors = [say(*mistake) for mistake in dict.fromkeys(mistakes)]
    errors += [f'--only: there is no arm "{a}". {suggest(a, arms)}' for a in only if a not in arms]
    if errors := errors or [say(*mistake) for mistake in clashing_labels(spec.report, arms)]:
        raise UserError(*errors)
    if parents_to_run:
        raise parents_to_run[0]
    warnings = [warning for corner in corners("schedule") for warning in skipped_work(corner)]
    warnings += unused_part_settings(corners("other settings"))
    warnings += [*overridden_arms(loaded), *memory_warning(extremes)]
    classes = {name for corner in corners("other settings") for name in corner.settings().classes}

    # Give their runs and tests ids.
    studies = with_study_ids(studies_of(loaded, blueprints, catalog), loaded, store)
    for mistake in _too_small_budget(studies):
        raise UserError(say(*mistake))
    studies = with_earlier_samples(studies, spec.name, store)
    seeds = seed_list(spec.seeds)
    cells = [] if spec.search else [build_cell(b, seeds, catalog) for b in blueprints]
    cells = with_tunings(cells, store)
    # These are only warnings, because `--set` and `extends` may have changed the cells and arms.
    warnings += unknown_names(spec.report, [*arms, *(cell.name for cell in cells)])
    overlaps: list[Mistake] = []
    tested_cells = cells or [study.winner_template for study in studies]
    for blueprint, cell in zip(blueprints, tested_cells, strict=True):
        overlaps += unchecked_overlaps(blueprint, cell.evaluations, catalog)
        for test in blueprint.evaluate.values():
            classes.update(filter(None, (*test.metrics, test.options.own_score)))
    unchecked = tuple(dict.fromkeys(say(*overlap) for overlap in overlaps))

    growing = spec.seeds if isinstance(spec.seeds, GrowingSeeds) else None
    sweep = Sweep(
        name=spec.name,
        description=spec.description or "",
        baseline=baseline,
        spec=loaded.as_written(),
        command=command,
        cells=tuple(cells),
        notices=notices,
        unchecked=unchecked,
        fingerprints={
            "/".join(filter(None, key)): catalog.fingerprint(selection) or "missing"
            for key, selection in _data_sets(cells, studies).items()
        },
        studies={s.id: s.samples - len(s.remembered) if s.samples else 0 for s in studies},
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
        warnings=(*(say(*warning) for warning in dict.fromkeys(warnings)), *unchecked, *notices),
    )


def _too_small_budget(studies: Sequence[Study]) -> Iterator[Mistake]:
    for study in studies:
        seeds = study.seeds
        winner_seeds = len(seeds.winner) if study.search.confirm else FEWEST_WINNER_SEEDS
        least = (len(seeds.first) + min(winner_seeds, len(seeds.winner))) * study.most_epochs
        if least > study.epochs_allowed:
            cause = "cannot train one sample and then the winner's seeds"
            each = " in each study" if len(studies) > 1 else ""
            way_out = f"Raise it to {least * len(studies):,} or more."
            yield ("search", "budget", "epochs"), f"{cause}{each}. {way_out}"


def _data_sets(cells: Sequence[Cell], studies: Sequence[Study]) -> dict[DataKey, Selection]:
    """Map each data set that the cells and the studies use to one selection of its examples."""
    selections: list[Selection] = []
    for cell in (*cells, *(study.winner_template for study in studies)):
        if cell.trains:
            selections += all_selections(cell.settings)
        selections += [measurement.selection for measurement in cell.measurements]
    return {data_key(selection): selection for selection in selections}
