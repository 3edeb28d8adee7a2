"""Turn a blueprint into a cell: make its tests and probes concrete, and give everything an id."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dtcore.config import Settings
from dtcore.config.evaluation import PROBE_KEYS, ProbeOptions
from dtcore.config.parts import method_of, part
from dtcore.problems.base import Stream
from dtsweep.cells.auto_iterations import auto_iterations
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.default_names import SOLVING_ITERATIONS, evaluation_name, probe_name
from dtsweep.cells.listed_tests import iterations_of, one_for_each_size
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.cells.select_examples import select_examples
from dtsweep.seen.duplicates import may_share
from dtsweep.seen.unseen import possible_overlaps
from dtsweep.spec.schema import EvaluationSpec, MeasurementSpec, ProbeSpec
from dtsweep.store import migrate
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import measurement_id, run_id
from dtsweep.store.measurements import Evaluation, Probe
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell
from dtsweep.text.words import counted
from dtsweep.user_code.checks import functions_code, with_dependencies
from dtsweep.user_code.reuse import reusable_id, what_changed

TestOrProbe = TypeVar("TestOrProbe", Evaluation, Probe)


def build_cell(
    blueprint: Blueprint,
    seeds: Sequence[int],
    catalog: Catalog,
    *,
    objective: EvaluationSpec | None = None,
    rivals: Sequence[Settings] = (),
    tests: bool = True,
) -> Cell:
    """Build the cell. A search's `objective` becomes its first evaluations.

    `rivals` are the extremes of the search's space, with which an `auto` objective shares its cap.
    """
    settings, source, fast = blueprint.settings(), blueprint.source, blueprint.resources.fast
    if not source:
        settings = with_dependencies(settings, catalog)
    entries = one_for_each_size(objective, settings.problem) if objective else []
    objectives = [_objective(entry, settings, rivals, catalog) for entry in entries]
    evaluations = resolve_tests(blueprint, settings, catalog) if tests else []
    evaluations = objectives + [_with_overlaps(test, blueprint, objectives) for test in evaluations]
    evaluations = [replace(e, code=functions_code(settings, e, catalog)) for e in evaluations]
    probes = resolve_probes(blueprint, settings, catalog) if tests else []

    def with_id(measurement: TestOrProbe) -> TestOrProbe:
        measurement = replace(measurement, fast=fast)
        data = catalog.fingerprint(measurement.selection)  # None while the data set is missing.
        return replace(measurement, id=data and measurement_id(measurement, data, settings))

    if source:
        runs, parents = source.runs, source.parents
    else:
        data, store = catalog.run_fingerprint(settings), blueprint.ancestry.store
        parents = {seed: blueprint.parents[seed].id for seed in seeds if blueprint.parents}
        seeded = (replace(settings, seed=seed, init_from=parents.get(seed)) for seed in seeds)
        runs = {run.seed: data and _run_id(run, data, store, catalog, fast) for run in seeded}
    return Cell(
        arm=blueprint.arm,
        axes=blueprint.axes,
        settings=settings,
        variables=blueprint.variable_values(),
        runs=runs,
        evaluations=tuple(with_id(test) for test in evaluations),
        probes=tuple(with_id(probe) for probe in probes),
        resources=blueprint.resources,
        trains=not source,
        imported=bool(source and source.imported),
        parents=parents,
        keep_epochs=tuple(n for n in blueprint.keep_epochs if tests and n < settings.epochs),
        net=net_facts_of(settings),
    )


def _run_id(settings: Settings, data: str, store: Store, catalog: Catalog, fast: bool) -> str:
    """Return the run's id, or the id that an earlier version stored the same run under."""
    fingerprint = partial(catalog.run_fingerprint, settings)
    for old_id in migrate.earlier_run_ids(settings, store.code, fingerprint) if fast else ():
        run = store.run(old_id)
        is_alike = (record := run.record()) and migrate.trained_alike(record.settings, settings)
        if is_alike and not what_changed(run, settings, catalog):
            return old_id
    return reusable_id(run_id(settings, data, fast=fast), settings, store, catalog)


def _objective(
    entry: EvaluationSpec, settings: Settings, rivals: Sequence[Settings], catalog: Catalog
) -> Evaluation:
    test = resolve_test(entry, settings, "search", catalog)
    if iterations_of(entry, test.selection.difficulty) is None:
        caps = (auto_iterations(run, test.selection.difficulty)[1] for run in (settings, *rivals))
        test = replace(test, most=max(filter(None, caps), default=None))
    return replace(test, name=f"objective: {test.name}", repeats="unchecked")


def _with_overlaps(test: Evaluation, cell: Blueprint, objectives: list[Evaluation]) -> Evaluation:
    """Note in the test whether it may repeat examples that the run was trained or chosen on."""
    run, ancestry = cell.first_run(), cell.ancestry
    chosen_on = [objective.selection for objective in objectives]
    chosen_on += [choice.selection for choice in ancestry.choices(run)]
    shared = (other for other in dict.fromkeys(chosen_on) if may_share(test.selection, other))
    test = replace(test, chosen_on=tuple(shared))
    may_repeat = possible_overlaps(test, ancestry.examples_used(run, test.checkpoint))
    return test if may_repeat else replace(test, repeats="impossible")


def can_be_probed(settings: Settings) -> bool:
    model = part("model", settings.model)
    return bool(model.iterates) and not model.reads_tokens


def resolve_tests(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> list[Evaluation]:
    entries = [entry for _, entry in blueprint.split_entries(blueprint.evaluate)]
    return _name_apart(
        entries, [resolve_test(entry, settings, "test", catalog) for entry in entries]
    )


def resolve_probes(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> list[Probe]:
    if not can_be_probed(settings):
        return []
    entries = [entry for _, entry in blueprint.split_entries(blueprint.probes)]
    return _name_apart(entries, [_resolve_probe(entry, settings, catalog) for entry in entries])


def resolve_test(
    entry: EvaluationSpec, settings: Settings, stream: Stream, catalog: Catalog
) -> Evaluation:
    """Make the test, still without an id, that an entry of one size asks of a run."""
    selection, examples_in_words = select_examples(entry, settings, stream, catalog)
    asked = iterations_of(entry, selection.difficulty)
    iterations, cap = (asked, None) if asked else auto_iterations(settings, selection.difficulty)
    # Under `ponder_target`, the best epoch may be one that took more steps than the target.
    has_target = settings.halting == "act" and settings.ponder_target is not None
    defaults_to_last = has_target and "checkpoint" not in entry.model_fields_set
    return Evaluation(
        id=None,
        name=entry.name or evaluation_name(entry, examples_in_words),
        selection=selection,
        iterations=iterations,
        most=cap,
        repeats="allowed" if entry.allow_overlap else "left out",
        checkpoint="last" if defaults_to_last else entry.weights,
        metrics=entry.metrics,
        **vars(entry.options),
    )


def _resolve_probe(entry: ProbeSpec, settings: Settings, catalog: Catalog) -> Probe:
    selection, examples_in_words = select_examples(entry, settings, "test", catalog)
    kind, stated = entry.kind, entry.stated(PROBE_KEYS)
    asked, after = iterations_of(entry, selection.difficulty), None
    if kind in ("bit_flip", "perturb"):
        usual = max(1, asked // 2) if asked and asked <= SOLVING_ITERATIONS else SOLVING_ITERATIONS
        after = stated.get("after", usual)
    mode = stated.get("mode", "noise" if "scale" in stated else "zeros")
    trained_depth = method_of(settings).trained_depth(settings, settings.train_data)
    options = ProbeOptions(
        kind=kind,
        iterations=asked or (after or 0) + 2 * trained_depth,
        after=after,
        start=stated.get("start", "projection") if kind == "alignment" else None,
        mode=mode if kind == "perturb" else None,
        scale=stated.get("scale", 1.0) if kind == "perturb" and mode == "noise" else None,
    )
    return Probe(
        id=None,
        name=entry.name or probe_name(entry, options, examples_in_words),
        selection=selection,
        options=options,
        checkpoint=entry.weights,
        precision=entry.precision,
    )


def _name_apart(entries: Sequence[MeasurementSpec], tests: list[TestOrProbe]) -> list[TestOrProbe]:
    """Add the iterations and the number of examples to default names that would be the same."""
    uses, renamed = Counter(test.name for test in tests), []
    for entry, test in zip(entries, tests, strict=True):
        if uses[test.name] > 1 and entry.name is None:
            is_auto = isinstance(test, Evaluation) and test.most
            length = "auto iterations" if is_auto else counted(test.iterations, "iteration")
            examples = counted(test.selection.count, "example")
            test = replace(test, name=f"{test.name}, {length}, {examples}")
        renamed.append(test)
    return renamed
