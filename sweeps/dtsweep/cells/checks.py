"""Finding a cell's mistakes: values that are each valid, but not together or not for its data."""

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
from dtsweep.cells import array_data, overlaps
from dtsweep.cells.blueprints import Blueprint
from dtsweep.cells.build import resolve_probes, resolve_tests
from dtsweep.cells.data_checks import data_mistakes
from dtsweep.cells.listed_tests import list_mistakes
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.schema import EvaluationSpec, MeasurementSpec, ProbeSpec
from dtsweep.store.catalog import Catalog
from dtsweep.store.records import Cell, Measurement, Probe, Weights
from dtsweep.user_code.checks import check_classes, metric_mistake, size_mistake
from dtsweep.user_code.net_shapes import net_for_shapes

OBJECTIVE: Key = ("search", "objective")
CHECKED_EFFECTS: tuple[Effect, ...] = ("data", "net", "loss", "other settings")
"""`plan` checks a search at the extremes of the settings that affect these."""


def cell_mistakes(blueprint: Blueprint, catalog: Catalog) -> Iterator[Mistake]:
    settings, borrowed = blueprint.settings(), blueprint.borrows
    if not borrowed and (found := list(_in_training(blueprint, settings, catalog))):
        yield from found
        return
    written = (*blueprint.evaluate.items(), *blueprint.probes.items())
    if found := [each for pair in written for each in list_mistakes(*pair, settings.problem)]:
        yield from found
        return
    probes = resolve_probes(blueprint, settings, catalog)
    sections: list[tuple[Mapping[Key, MeasurementSpec], Sequence[Measurement]]] = [
        (blueprint.evaluate, resolve_tests(blueprint, settings, catalog)),
        (blueprint.probes, probes),
    ]
    for entries, resolved in sections:
        names: dict[str, Key] = {}
        for (key, entry), wanted in zip(blueprint.each_size(entries), resolved, strict=False):
            yield from evaluation_mistakes(key, entry, wanted.selection, blueprint, catalog)
            if wanted.iterations > MAX_ITERATIONS:
                cause = f"comes to {wanted.iterations:,}, and the limit is {MAX_ITERATIONS:,}."
                yield (*key, "iterations"), f"{cause} Lower it."
            if (first := names.setdefault(wanted.name, key)) != key:
                yield key, f'is named "{wanted.name}", as {dotted(first)} is. Rename or remove one.'
            if borrowed and (why := _lacking(borrowed, wanted.checkpoint, blueprint)):
                yield (*key, "checkpoint"), f"is {wanted.checkpoint}, but {why}"
    if blueprint.evaluate and not sections[0][1]:
        cause = f"is beyond the run's {settings.epochs} epochs, which leaves it no test."
        yield (*next(iter(blueprint.evaluate)), "checkpoint"), f"{cause} Add best or last."
    for (key, given), probe in zip(blueprint.each_size(blueprint.probes), probes, strict=False):
        yield from _in_probe(key, given, probe)


def _lacking(borrowed: Cell, weights: Weights, blueprint: Blueprint) -> str | None:
    """Why another sweep's runs do not have these weights, if they do not."""
    if borrowed.imported and weights != "best":
        return "an imported run has only its best."
    if isinstance(weights, int) and weights < borrowed.settings.epochs:
        runs = (blueprint.ancestry.store.run(each or "") for each in borrowed.runs.values())
        ended = (run for run in runs if (record := run.record()) and record.state == "complete")
        if not all(run.kept(weights).exists() for run in ended):
            return (
                "its runs did not keep that. Add it to their own sweep's keep_epochs, and run that."
            )
    return None


def _in_training(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> Iterator[Mistake]:
    origin = blueprint.origin
    for chosen in all_selections(settings) if settings.layout else ():
        own = "train_data" if chosen.data == settings.train_data else "train_mix"
        key = origin("val_data" if chosen.data == settings.val_data else own)
        if misfits := list(array_data.misfits(chosen, settings, key, catalog)):
            yield from misfits
            return
    try:
        check_classes(settings, catalog)
        check_settings(settings, net_for_shapes)
    except SettingError as error:
        yield origin(error.name), error.cause
        return
    if settings.batch_size > (examples := epoch_size(settings)):
        share = "" if settings.fresh_examples else " (80% of train_examples)"
        yield (
            origin("batch_size", "train_examples", "train_data"),
            f"makes a batch of {settings.batch_size:,} from {examples:,} training examples"
            f"{share}. Use a smaller batch, or more examples.",
        )
    data, source, count = map(origin, ("train_data", "data_source", "train_examples"))
    train, held_out = split_selections(settings)  # In a stored list, the second ends last.
    yield from data_mistakes(held_out if held_out.skip else train, data, source, count, catalog)
    for mixed in mixed_selections(settings):
        yield from data_mistakes(mixed, origin("train_mix"), source, count, catalog)
        if reason := size_mistake(settings, mixed.difficulty.largest, catalog):
            yield origin("train_mix"), f"has {mixed.data}, but {reason}"
    if (validation := training_selections(settings)[1]) != held_out:
        data, count = origin("val_data", "val_examples"), origin("val_examples", "val_data")
        yield from data_mistakes(validation, data, source, count, catalog)
        if settings.val_data and (reason := size_mistake(settings, settings.val_data, catalog)):
            yield data, f"is {settings.val_data}, but {reason}"
        if isinstance(validation.difficulty, Window) and validation.count > held_out.count:
            yield count, f"is more than the {held_out.count:,} that are held out. Lower it."


def _in_probe(key: Key, entry: ProbeSpec, probe: Probe) -> Iterator[Mistake]:
    options, chosen = probe.options, probe.selection
    for name in entry.stated(PROBE_KEYS):
        if getattr(options, name) is None:
            yield (*key, name), f"is no option of {options.mode or options.kind}. Remove it."
    if entry.iterations == "auto":
        yield (*key, "iterations"), "is auto, which only evaluations take. Use a number."
    if options.after and options.after >= options.iterations:
        cause = f"is {options.iterations}, which ends before the change after {options.after}."
        yield (*key, "iterations"), f"{cause} It counts from the start: raise it."
    if options.kind == "bit_flip" and not chosen.maker.rows_are_bits:
        yield (*key, "kind"), f"is bit_flip, but {chosen.problem} has no bits. Use perturb."
    if chosen.count < 2 and (options.kind == "alignment" or options.mode == "swap"):
        yield (*key, "examples"), "is 1, but each example needs another's state. Use more."


def evaluation_mistakes(
    key: Key, entry: MeasurementSpec, chosen: Selection, blueprint: Blueprint, catalog: Catalog
) -> Iterator[Mistake]:
    data, problem = (*key, "data"), problem_of(settings := blueprint.settings())
    difficulty, sized = chosen.difficulty, isinstance(problem, SizedProblem)
    if sized == isinstance(difficulty, Window):
        form = "a size" if sized else "a window, such as [600k, 700k] or {next: 100k}"
        yield data, f"does not fit {settings.problem}. Use {form}."
        return
    if found := list(_in_options(key, entry, replace(settings, data_source=chosen.source))):
        yield from found
        return
    if settings.layout and (misfits := list(array_data.misfits(chosen, settings, data, catalog))):
        yield from misfits
        return
    if difficulty.size and (reason := size_mistake(settings, difficulty.size, catalog)):
        yield data, f"is {difficulty.size}, but {reason}"
        return
    yield from data_mistakes(chosen, data, (*key, "data_source"), (*key, "examples"), catalog)
    if isinstance(difficulty, Window):
        available = difficulty.length - chosen.skip
        if chosen.stream == "validation":
            available = split_selections(settings)[1].count
        if chosen.count > available:
            yield (*key, "examples"), f"is more than the {available:,} that there are. Lower it."
    if isinstance(entry, EvaluationSpec):
        yield from _in_metrics((*key, "metrics"), entry.metrics, settings, catalog)
    if entry.data and not entry.allow_overlap:
        lessons = overlaps.known_lessons(blueprint, entry.weights)
        if cause := overlaps.overlap(chosen, lessons, catalog):
            allow = "" if key == OBJECTIVE else ", or add `allow_overlap: true`"
            yield data, f"{cause} Choose other examples{allow}."


def _in_options(key: Key, entry: MeasurementSpec, settings: Settings) -> Iterator[Mistake]:
    if isinstance(entry, EvaluationSpec):
        real_targets = problem_of(settings).tolerance is not None
        for name, sentence in option_mistakes(entry.stated(OPTION_KEYS), real_targets=real_targets):
            yield (*key, name), sentence
    try:
        check_problem_options(settings.changed(**entry.stated(["loops"])))
    except SettingError as error:
        if entry.loops is None:
            yield (*key, "data_source"), f"cannot be used, because the run's {error}"
        else:
            yield (*key, error.name), error.cause


def _in_metrics(
    key: Key, metrics: Sequence[str], settings: Settings, catalog: Catalog
) -> Iterator[Mistake]:
    functions = [name.partition(":")[2] for name in metrics]
    for index, name in enumerate(metrics):
        if functions[index] in functions[:index]:
            yield (*key, index), "has the name of an earlier one. Rename or remove it."
        elif cause := metric_mistake(settings, name, catalog):
            yield (*key, index), f"names {name}, which cannot be used. {cause}"
