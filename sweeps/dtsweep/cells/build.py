"""From a blueprint to a cell: its evaluations and probes made concrete, and its runs named."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dtcore.config import Settings
from dtcore.config.evaluation import PROBE_KEYS, ProbeOptions
from dtcore.config.parts import method_of, part
from dtcore.data import Selection, split_selections
from dtcore.problems import problem_of
from dtcore.problems.base import Stream
from dtcore.problems.difficulty import Difficulty, Size, Span, Window
from dtsweep.cells.auto_iterations import Length, automatic
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.default_names import SOLVING_ITERATIONS, evaluation_name, probe_name
from dtsweep.cells.held_out import held_out
from dtsweep.cells.listed_tests import iterations_of, one_for_each_size
from dtsweep.cells.net_facts import facts_of
from dtsweep.seen.contents import may_share
from dtsweep.seen.unseen import lessons_for
from dtsweep.spec.schema import EvaluationSpec, MeasurementSpec, Next, ProbeSpec
from dtsweep.store import migrate
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import measurement_id, run_id
from dtsweep.store.records import Cell, Evaluation, Probe, Weights
from dtsweep.store.store import Store
from dtsweep.text.words import counted, show
from dtsweep.user_code.checks import metric_code, with_dependencies
from dtsweep.user_code.reuse import reusable_id, what_changed

GENERATED_EXAMPLES = 1000

Wanted = TypeVar("Wanted", Evaluation, Probe)


def build_cell(
    blueprint: Blueprint,
    seeds: Sequence[int],
    catalog: Catalog,
    *,
    objective: EvaluationSpec | None = None,
    rivals: Sequence[Settings] = (),
    tests: bool = True,
) -> Cell:
    """Name a blueprint's runs and measurements. An `objective` gives its first evaluations.

    `rivals` are the extremes of a search's space, with which an `auto` objective shares its cap.
    """
    settings, borrowed = blueprint.settings(), blueprint.borrows
    settings = settings if borrowed else with_dependencies(settings, catalog)
    fast = blueprint.resources.fast
    sizes = one_for_each_size(objective, settings.problem) if objective else []
    objectives = [_objective(each, settings, rivals, catalog) for each in sizes]
    evaluations = resolve_tests(blueprint, settings, catalog) if tests else []
    evaluations = [*objectives, *(_guarded(each, blueprint, objectives) for each in evaluations)]
    evaluations = [replace(e, code=metric_code(settings, e.metrics, catalog)) for e in evaluations]
    probes = resolve_probes(blueprint, settings, catalog) if tests else []

    def named(wanted: Wanted) -> Wanted:
        examples, wanted = catalog.fingerprint(wanted.selection), replace(wanted, fast=fast)
        return replace(wanted, id=examples and measurement_id(wanted, examples, settings))

    if borrowed:
        runs, parents = borrowed.runs, borrowed.parents
    else:
        data = catalog.run_fingerprint(settings)
        parents = {seed: blueprint.parents[seed].id for seed in seeds if blueprint.parents}
        each_run = {s: replace(settings, seed=s, init_from=parents.get(s)) for s in seeds}
        store = blueprint.ancestry.store
        runs = {s: data and _run_id(run, data, store, catalog, fast) for s, run in each_run.items()}
    return Cell(
        arm=blueprint.arm,
        axes=blueprint.axes,
        settings=settings,
        runs=runs,
        evaluations=tuple(named(each) for each in evaluations),
        probes=tuple(named(each) for each in probes),
        resources=blueprint.resources,
        trains=not borrowed,
        imported=bool(borrowed and borrowed.imported),
        parents=parents,
        keep_epochs=tuple(n for n in blueprint.keep_epochs if tests and n < settings.epochs),
        net=facts_of(settings),
    )


def _run_id(settings: Settings, data: str, store: Store, catalog: Catalog, fast: bool) -> str:
    """The run's id, or the one that it is stored under."""
    earlier = migrate.earlier_run_ids(
        settings, store.code, partial(catalog.run_fingerprint, settings)
    )
    for stored in earlier if fast else ():
        run = store.run(stored)
        is_alike = (record := run.record()) and migrate.trained_alike(record.settings, settings)
        if is_alike and not what_changed(run, settings, catalog):
            return stored
    return reusable_id(run_id(settings, data, fast=fast), settings, store, catalog)


def _objective(
    entry: EvaluationSpec, settings: Settings, rivals: Sequence[Settings], catalog: Catalog
) -> Evaluation:
    test = resolve(entry, settings, "search", catalog)
    if iterations_of(entry, test.selection.difficulty) is None:
        caps = (automatic(each, test.selection.difficulty).most for each in (settings, *rivals))
        test = replace(test, most=max(filter(None, caps), default=None))
    return replace(test, name=f"objective: {test.name}", repeats="unchecked")


def _guarded(test: Evaluation, blueprint: Blueprint, objectives: list[Evaluation]) -> Evaluation:
    """The test, with what it must keep clear of."""
    run, ancestry = blueprint.first_run(), blueprint.ancestry
    own = [each.selection for each in objectives]
    chosen_on = dict.fromkeys(own + [choice.selection for choice in ancestry.choices(run)])
    test = replace(test, chosen_on=tuple(s for s in chosen_on if may_share(test.selection, s)))
    at_risk = lessons_for(test, ancestry.lessons(run, test.checkpoint))
    return test if at_risk else replace(test, repeats="impossible")


def can_be_probed(settings: Settings) -> bool:
    model = part("model", settings.model)
    return bool(model.iterates) and not model.reads_tokens


def resolve_tests(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> list[Evaluation]:
    entries = [entry for _, entry in blueprint.each_size(blueprint.evaluate)]
    return _told_apart(entries, [resolve(each, settings, "test", catalog) for each in entries])


def resolve_probes(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> list[Probe]:
    entries = [
        entry for _, entry in blueprint.each_size(blueprint.probes) if can_be_probed(settings)
    ]
    return _told_apart(entries, [_probe(each, settings, catalog) for each in entries])


def resolve(
    entry: EvaluationSpec, settings: Settings, stream: Stream, catalog: Catalog
) -> Evaluation:
    selection, examples_in_words = _select(entry, settings, stream, catalog)
    asked = iterations_of(entry, selection.difficulty)
    length = Length(asked) if asked else automatic(settings, selection.difficulty)
    return Evaluation(
        id=None,
        name=entry.name or evaluation_name(entry, examples_in_words),
        selection=selection,
        iterations=length.iterations,
        most=length.most,
        repeats="allowed" if entry.allow_overlap else "left out",
        checkpoint=_weights(entry, settings),
        metrics=entry.metrics,
        **vars(entry.options),
    )


def _weights(entry: EvaluationSpec, settings: Settings) -> Weights:
    """Under a target number of steps, the best epoch may be one that took more than that."""
    steered = settings.halting == "act" and settings.ponder_target is not None
    return "last" if steered and "checkpoint" not in entry.model_fields_set else entry.weights


def _probe(entry: ProbeSpec, settings: Settings, catalog: Catalog) -> Probe:
    selection, examples_in_words = _select(entry, settings, "test", catalog)
    kind, stated = entry.kind, entry.stated(PROBE_KEYS)
    after, asked = None, iterations_of(entry, selection.difficulty)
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


def _select(
    entry: MeasurementSpec, settings: Settings, stream: Stream, catalog: Catalog
) -> tuple[Selection, str]:
    """The examples that an entry asks for, and their name."""
    source = entry.data_source or settings.data_source
    tested = settings.changed(data_source=source, **entry.stated(["loops"]))
    problem, validation = problem_of(settings), split_selections(tested)[1]
    if entry.data is None and validation.skip:  # A stored list, which has only so many examples.
        selection = held_out(tested, entry.examples, catalog)
        name = selection.difficulty.in_words(problem)
        if selection.skip:
            is_validation = selection.stream == "validation"
            name = f"validation examples of {name}" if is_validation else f"held-out {name}"
    else:
        difficulty = _difficulty(entry, settings, validation.difficulty)
        selection = replace(validation.at(difficulty), stream=stream, skip=0)
        if isinstance(difficulty, Window):
            available = difficulty.length
        else:
            available = (catalog.count(selection) if selection.part else None) or GENERATED_EXAMPLES
        selection = replace(selection, count=entry.examples or available)
        is_next = isinstance(entry.data, Next)
        name = f"the next {available:,}" if is_next else difficulty.in_words(problem)
    return selection, f"{name} with loops {show(tested.loops)}" if tested.loops else name


def _difficulty(entry: MeasurementSpec, settings: Settings, usual: Difficulty) -> Difficulty:
    match entry.data:
        case int(size):
            return Size(size)
        case (start, stop):
            return Window(start, stop)
        case Next(count):
            return Window(settings.train_data, settings.train_data + count)
        case Span():
            return entry.data
    return usual


def _told_apart(entries: Sequence[MeasurementSpec], wanted: list[Wanted]) -> list[Wanted]:
    """Names that were made from the options get longer where two would be the same."""
    uses = Counter(each.name for each in wanted)

    def longer(each: Wanted) -> Wanted:
        examples = counted(each.selection.count, "example")
        auto = isinstance(each, Evaluation) and each.most
        length = "auto iterations" if auto else counted(each.iterations, "iteration")
        return replace(each, name=f"{each.name}, {length}, {examples}")

    return [
        longer(each) if uses[each.name] > 1 and entry.name is None else each
        for entry, each in zip(entries, wanted, strict=True)
    ]
