"""Find a cell's mistakes: values that are each valid, but not together or not for its data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dtcore.build import check_problem_options, check_settings
from dtcore.config import Settings
from dtcore.config.declaration import Effect, SettingError
from dtcore.config.evaluation import MAX_ITERATIONS, OPTION_KEYS, PROBE_KEYS, option_mistakes
from dtcore.data import (
    Selection,
    all_selections,
    epoch_size,
    mixed_selections,
    split_selections,
    training_selections,
)
from dtcore.problems import SizedProblem, problem_of
from dtcore.problems.difficulty import Window
from dtcore.problems.grid_mazes import GridMazes
from dtsweep.cells import overlaps
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.build import resolve_probes, resolve_tests
from dtsweep.cells.data_checks import data_mistakes, why_arrays_misfit
from dtsweep.cells.execution import execution_mistakes
from dtsweep.cells.listed_tests import list_mistakes
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.schema import EvaluationSpec, MeasurementSpec, ProbeSpec
from dtsweep.store.catalog import Catalog
from dtsweep.store.measurements import Measurement, Probe
from dtsweep.store.run_records import Weights
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell
from dtsweep.user_code.checks import check_classes, function_mistake, size_mistake
from dtsweep.user_code.net_shapes import net_for_shapes

OBJECTIVE: Key = ("search", "objective")
CHECKED_EFFECTS: tuple[Effect, ...] = ("data", "net", "loss", "other settings")
"""`plan` checks a search at the extremes of the settings that affect these."""


def cell_mistakes(blueprint: Blueprint, catalog: Catalog) -> Iterator[Mistake]:
    """Check the training first, since tests can be worked out only for a run that is sound."""
    settings, source = blueprint.settings(), blueprint.source
    mistakes = [] if source else list(_training_mistakes(blueprint, catalog))
    if not (mistakes or source):
        mistakes += execution_mistakes(blueprint, catalog)
    if not mistakes:
        for key, written in (*blueprint.evaluate.items(), *blueprint.probes.items()):
            mistakes += list_mistakes(key, written, settings.problem)
    if mistakes:
        yield from mistakes
        return
    tests = resolve_tests(blueprint, settings, catalog)
    probes = resolve_probes(blueprint, settings, catalog)
    yield from _section_mistakes(blueprint.evaluate, tests, blueprint, catalog)
    yield from _section_mistakes(blueprint.probes, probes, blueprint, catalog)
    if blueprint.evaluate and not tests:
        cause = f"is beyond the run's {settings.epochs} epochs, which leaves it no test."
        yield (*next(iter(blueprint.evaluate)), "checkpoint"), f"{cause} Add best or last."
    for (key, entry), probe in zip(blueprint.split_entries(blueprint.probes), probes, strict=False):
        yield from _probe_mistakes(key, entry, probe)


def _training_mistakes(blueprint: Blueprint, catalog: Catalog) -> Iterator[Mistake]:
    settings, origin = blueprint.settings(), blueprint.origin
    for selection in all_selections(settings) if settings.layout else ():
        if cause := why_arrays_misfit(selection, settings, catalog):
            name = "train_data" if selection.data == settings.train_data else "train_mix"
            yield origin("val_data" if selection.data == settings.val_data else name), cause
            return
    try:
        check_classes(settings, catalog)
        check_settings(settings, net_for_shapes)
    except SettingError as error:
        yield origin(error.name), error.cause
        return
    if settings.batch_size > (examples := epoch_size(settings)):
        is_split = not settings.fresh_examples and settings.held_out is None
        share = " (80% of train_examples)" if is_split else ""
        yield (
            origin("batch_size", "held_out", "train_examples", "train_data"),
            f"makes a batch of {settings.batch_size:,} from {examples:,} training examples"
            f"{share}. Use a smaller batch, or more examples.",
        )
    data_key, source_key, count_key = map(origin, ("train_data", "data_source", "train_examples"))
    train, held_out = split_selections(settings)
    furthest = held_out if held_out.skip else train  # Held-out examples may follow in one list.
    yield from data_mistakes(furthest, data_key, source_key, count_key, catalog)
    for mixed in mixed_selections(settings):
        yield from data_mistakes(mixed, origin("train_mix"), source_key, count_key, catalog)
        if reason := size_mistake(settings, mixed.difficulty.largest, catalog):
            yield origin("train_mix"), f"has {mixed.data}, but {reason}"
    if (validation := training_selections(settings)[1]) != held_out:
        data_key, count_key = origin("val_data", "val_examples"), origin("val_examples", "val_data")
        yield from data_mistakes(validation, data_key, source_key, count_key, catalog)
        if settings.val_data and (reason := size_mistake(settings, settings.val_data, catalog)):
            yield data_key, f"is {settings.val_data}, but {reason}"
        if isinstance(validation.difficulty, Window) and validation.count > held_out.count:
            yield count_key, f"is more than the {held_out.count:,} that are held out. Lower it."


def _section_mistakes(
    entries: Mapping[Key, MeasurementSpec],
    measurements: Sequence[Measurement],
    blueprint: Blueprint,
    catalog: Catalog,
) -> Iterator[Mistake]:
    """Check `evaluate` or `probes`, given the measurements that its entries come to."""
    source, store = blueprint.source, blueprint.ancestry.store
    keys_by_name: dict[str, Key] = {}
    for (key, entry), test in zip(blueprint.split_entries(entries), measurements, strict=False):
        yield from evaluation_mistakes(key, entry, test.selection, blueprint, catalog)
        if test.iterations > MAX_ITERATIONS:
            cause = f"comes to {test.iterations:,}, and the limit is {MAX_ITERATIONS:,}."
            yield (*key, "iterations"), f"{cause} Lower it."
        if (first := keys_by_name.setdefault(test.name, key)) != key:
            yield key, f'is named "{test.name}", as {dotted(first)} is. Rename or remove one.'
        if source and (why := _why_weights_are_missing(source, test.checkpoint, store)):
            yield (*key, "checkpoint"), f"is {test.checkpoint}, but {why}"


def _why_weights_are_missing(source: Cell, weights: Weights, store: Store) -> str | None:
    if source.imported and weights != "best":
        return "an imported run has only its best."
    if isinstance(weights, int) and weights < source.settings.epochs:
        runs = (store.run(run_id or "") for run_id in source.runs.values())
        complete = (run for run in runs if (record := run.record()) and record.state == "complete")
        if not all(run.epoch_checkpoint(weights).exists() for run in complete):
            return "its runs did not keep that. Add it to their sweep's keep_epochs, and run that."
    return None


def _probe_mistakes(key: Key, entry: ProbeSpec, probe: Probe) -> Iterator[Mistake]:
    options, selection = probe.options, probe.selection
    for name in entry.stated(PROBE_KEYS):
        if getattr(options, name) is None:
            yield (*key, name), f"is no option of {options.mode or options.kind}. Remove it."
    if entry.iterations == "auto":
        yield (*key, "iterations"), "is auto, which only evaluations take. Use a number."
    if options.after and options.after >= options.iterations:
        cause = f"is {options.iterations}, which ends before the change after {options.after}."
        yield (*key, "iterations"), f"{cause} It counts from the start: raise it."
    if options.kind == "bit_flip" and not selection.problem_object.rows_are_bits:
        yield (*key, "kind"), f"is bit_flip, but {selection.problem} has no bits. Use perturb."
    if selection.count < 2 and (options.kind == "alignment" or options.mode == "swap"):
        yield (*key, "examples"), "is 1, but each example needs another's state. Use more."


def evaluation_mistakes(
    key: Key, entry: MeasurementSpec, selection: Selection, blueprint: Blueprint, catalog: Catalog
) -> Iterator[Mistake]:
    """Check the options, examples and metrics of one test, probe or objective."""
    settings, difficulty, data = blueprint.settings(), selection.difficulty, (*key, "data")
    has_sizes = isinstance(problem_of(settings), SizedProblem)
    if has_sizes == isinstance(difficulty, Window):
        form = "a size" if has_sizes else "a window, such as [600k, 700k] or {next: 100k}"
        yield data, f"does not fit {settings.problem}. Use {form}."
        return
    tested = replace(settings, data_source=selection.source)
    if mistakes := list(_option_mistakes(key, entry, tested)):
        yield from mistakes
        return
    if settings.layout and (cause := why_arrays_misfit(selection, settings, catalog)):
        yield data, cause
        return
    if difficulty.size and (reason := size_mistake(settings, difficulty.size, catalog)):
        yield data, f"is {difficulty.size}, but {reason}"
        return
    yield from data_mistakes(selection, data, (*key, "data_source"), (*key, "examples"), catalog)
    if isinstance(difficulty, Window):
        available = difficulty.length - selection.skip
        if selection.stream == "validation":
            available = split_selections(settings)[1].count
        if selection.count > available:
            yield (*key, "examples"), f"is more than the {available:,} that there are. Lower it."
    if isinstance(entry, EvaluationSpec):
        yield from _metric_mistakes((*key, "metrics"), entry.metrics, settings, catalog)
        if (score := entry.options.own_score) and (
            cause := function_mistake(settings, "score", score, catalog)
        ):
            yield (*key, "choose"), f"names {score}, which cannot be used. {cause}"
    if entry.data and not entry.allow_overlap:
        used = overlaps.examples_used_by(blueprint, entry.weights)
        if cause := overlaps.overlap(selection, used, catalog):
            allow = "" if key == OBJECTIVE else ", or add `allow_overlap: true`"
            yield data, f"{cause} Choose other examples{allow}."


def _option_mistakes(key: Key, entry: MeasurementSpec, settings: Settings) -> Iterator[Mistake]:
    if isinstance(entry, EvaluationSpec):
        stated, real_targets = entry.stated(OPTION_KEYS), problem_of(settings).tolerance is not None
        for name, sentence in option_mistakes(stated, settings, real_targets=real_targets):
            yield (*key, name), sentence
        if "paths" in stated and not isinstance(problem_of(settings), GridMazes):
            yield (*key, "paths"), f"is only for grid_mazes, not {settings.problem}. Remove it."
    try:
        check_problem_options(settings.changed(**entry.stated(["loops"])))
    except SettingError as error:
        if entry.loops is None:
            yield (*key, "data_source"), f"cannot be used, because the run's {error}"
        else:
            yield (*key, error.name), error.cause


def _metric_mistakes(
    key: Key, metrics: Sequence[str], settings: Settings, catalog: Catalog
) -> Iterator[Mistake]:
    functions = [name.partition(":")[2] for name in metrics]
    for index, name in enumerate(metrics):
        if functions[index] in functions[:index]:
            yield (*key, index), "has the name of an earlier one. Rename or remove it."
        elif cause := function_mistake(settings, "metric", name, catalog):
            yield (*key, index), f"names {name}, which cannot be used. {cause}"
