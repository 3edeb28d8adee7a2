"""Finding a cell's mistakes: values that are each valid, but not together or not for its data."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import cast

from dtcore import mistakes as run
from dtcore.config import GENERATED, Settings
from dtcore.data import (
    Selection,
    all_selections,
    epoch_size,
    mixed_selections,
    split_selections,
    training_selections,
)
from dtcore.problems import CorpusProblem, GeneratedProblem, SizedProblem, problem_of
from dtcore.problems.base import Window
from dtsweep.datasets.catalog import IMPORTABLE, Catalog, key_of
from dtsweep.grid import layouts, sizes
from dtsweep.grid.blueprints import Blueprint
from dtsweep.grid.cells import resolve, resolve_probes, resolve_tests
from dtsweep.grid.class_mistakes import class_mistakes, metric_mistake, size_mistake
from dtsweep.spec.document import Key, Mistake, dotted
from dtsweep.spec.schema import (
    MAX_ITERATIONS,
    EvaluationSpec,
    MeasurementSpec,
    Next,
    ProbeSpec,
)
from dtsweep.store.records import Measurement, Probe

MAX_GENERATED_POSITIONS = 2**35
OBJECTIVE: Key = ("search", "objective")


def mistakes(blueprint: Blueprint, catalog: Catalog) -> Iterator[Mistake]:
    settings, borrowed = blueprint.settings(), blueprint.borrows
    if not borrowed and (found := list(_in_training(blueprint, settings, catalog))):
        yield from found
        return
    written = (*blueprint.evaluate.items(), *blueprint.probes.items())
    if found := [each for pair in written for each in sizes.mistakes(*pair, settings.problem)]:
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
            yield from _in_evaluation(key, entry, wanted.selection, blueprint, catalog)
            if wanted.iterations > MAX_ITERATIONS:
                cause = f"comes to {wanted.iterations:,}, and the limit is {MAX_ITERATIONS:,}."
                yield (*key, "iterations"), f"{cause} Lower it."
            if (first := names.setdefault(wanted.name, key)) != key:
                yield key, f'is named "{wanted.name}", as {dotted(first)} is. Rename or remove one.'
            if borrowed and borrowed.imported and wanted.checkpoint == "last":
                yield (*key, "checkpoint"), "is last, but an imported run has only its best."
    for (key, given), probe in zip(blueprint.each_size(blueprint.probes), probes, strict=False):
        yield from _in_probe(key, given, probe)


def objective_mistakes(
    objective: EvaluationSpec, blueprints: list[Blueprint], catalog: Catalog
) -> Iterator[Mistake]:
    """Check a search's objective. `blueprints` are the space's extremes, which bound the rest."""
    if objective.allow_overlap:
        yield (*OBJECTIVE, "allow_overlap"), "would let the search see its data. Remove it."
    if objective.metrics:
        yield (*OBJECTIVE, "metrics"), "belongs under evaluate. The objective's own key is metric."
    tested: dict[int, Window] = {}
    for blueprint in blueprints:
        problem = blueprint.stated["problem"][0]
        if found := list(sizes.mistakes(OBJECTIVE, objective, problem)):
            yield from found
            continue
        for entry in sizes.one_for_each_size(objective, problem):
            yield from _in_objective(entry, blueprint, tested, catalog)


def _in_objective(
    objective: EvaluationSpec, blueprint: Blueprint, tested: dict[int, Window], catalog: Catalog
) -> Iterator[Mistake]:
    """`tested` gathers the span of each evaluation's windows over the blueprints."""
    settings = blueprint.settings()
    chosen = resolve(objective, settings, "search", catalog).selection
    if objective.data is None or isinstance(objective.data, Next):
        sized = isinstance(problem_of(settings), SizedProblem)
        form = "a harder size, such as 64" if sized else "a fixed window, [start, stop]"
        yield (*OBJECTIVE, "data"), f"must be the same for every sample. Use {form}."
        return
    yield from _in_evaluation(OBJECTIVE, objective, chosen, blueprint, catalog)
    if (sizes.iterations_of(objective, chosen.data) or 0) > MAX_ITERATIONS:
        yield (*OBJECTIVE, "iterations"), f"comes to over {MAX_ITERATIONS:,}. Lower it."
    for index, (key, entry) in enumerate(blueprint.each_size(blueprint.evaluate)):
        test = resolve(entry, settings, "test", catalog).selection
        if count := _overfilled(test, chosen, catalog):
            cause = f"shares a list of {count:,} with {dotted(key)}."
            yield (*OBJECTIVE, "examples"), f"{cause} Give both examples that add up to less."
        if isinstance(test.data, int) or isinstance(chosen.data, int):
            continue
        start, stop = tested.get(index, test.data)
        tested[index] = span = min(start, test.data[0]), max(stop, test.data[1])
        if test.source == chosen.source and _overlap(span, chosen.data):
            yield (*OBJECTIVE, "data"), f"overlaps what {dotted(key)} may test on. Move it."


def _overfilled(one: Selection, other: Selection, catalog: Catalog) -> int | None:
    """The length of the stored list that both come from, if they cannot be kept apart in it."""
    shared = catalog.find(key_of(one)) if one.part and key_of(one) == key_of(other) else None
    if shared and (one.count + other.count > shared.examples or one.is_from_the_end):
        return shared.examples
    return None


def _in_training(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> Iterator[Mistake]:
    origin = blueprint.origin
    for chosen in all_selections(settings) if settings.layout else ():
        own = "train_data" if chosen.data == settings.train_data else "train_mix"
        key = origin("val_data" if chosen.data == settings.val_data else own)
        if misfits := list(layouts.misfits(chosen, settings, key, catalog)):
            yield from misfits
            return
    if found := list(class_mistakes(settings, catalog)) or list(run.mistakes(settings)):
        yield from ((origin(name), sentence) for name, sentence in found)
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
    yield from _in_selection(held_out if held_out.skip else train, data, source, count, catalog)
    for mixed in mixed_selections(settings):
        yield from _in_selection(mixed, origin("train_mix"), source, count, catalog)
        if reason := size_mistake(settings, cast(int, mixed.data), catalog):
            yield origin("train_mix"), f"has {mixed.data}, but {reason}"
    if (validation := training_selections(settings)[1]) != held_out:
        data, count = origin("val_data", "val_examples"), origin("val_examples", "val_data")
        yield from _in_selection(validation, data, source, count, catalog)
        if settings.val_data and (reason := size_mistake(settings, settings.val_data, catalog)):
            yield data, f"is {settings.val_data}, but {reason}"
        if not isinstance(validation.data, int) and validation.count > held_out.count:
            yield count, f"is more than the {held_out.count:,} that are held out. Lower it."


def _in_probe(key: Key, entry: ProbeSpec, probe: Probe) -> Iterator[Mistake]:
    options, chosen = probe.options, probe.selection
    for name in ("after", "start", "mode", "scale"):
        if getattr(entry, name) is not None and getattr(options, name) is None:
            yield (*key, name), f"is no option of {options.mode or options.kind}. Remove it."
    if options.after and options.after >= options.iterations:
        cause = f"is {options.iterations}, which ends before the change after {options.after}."
        yield (*key, "iterations"), f"{cause} It counts from the start: raise it."
    if options.kind == "bit_flip" and not problem_of(chosen).rows_are_bits:
        yield (*key, "kind"), f"is bit_flip, but {chosen.problem} has no bits. Use perturb."
    if chosen.count < 2 and (options.kind == "alignment" or options.mode == "swap"):
        yield (*key, "examples"), "is 1, but each example needs another's state. Use more."


def _in_evaluation(
    key: Key, entry: MeasurementSpec, chosen: Selection, blueprint: Blueprint, catalog: Catalog
) -> Iterator[Mistake]:
    data, problem = (*key, "data"), problem_of(settings := blueprint.settings())
    if (sized := isinstance(problem, SizedProblem)) != isinstance(chosen.data, int):
        form = "a size" if sized else "a window, such as [600k, 700k] or {next: 100k}"
        yield data, f"does not fit {settings.problem}. Use {form}."
        return
    for name in ("patience", "confidence"):
        if getattr(entry, name, None) is not None and getattr(entry, "rule", "") != "settled":
            yield (*key, name), "is an option of `rule: settled`. Add that, or remove it."
    loops = settings.loops if entry.loops is None else entry.loops
    for name, cause in run.option_mistakes(
        replace(settings, data_source=chosen.source, loops=loops)
    ):
        yield (
            (*key, name if entry.loops else "data_source"),
            cause if entry.loops else f"cannot be used: {name} {cause}",
        )
        return
    if settings.layout and (misfits := list(layouts.misfits(chosen, settings, data, catalog))):
        yield from misfits
        return
    if isinstance(chosen.data, int) and (reason := size_mistake(settings, chosen.data, catalog)):
        yield data, f"is {chosen.data}, but {reason}"
        return
    yield from _in_selection(chosen, data, (*key, "data_source"), (*key, "examples"), catalog)
    if not isinstance(chosen.data, int):
        held_out = split_selections(settings)[1]
        available = held_out.count if entry.data is None else chosen.data[1] - chosen.data[0]
        if chosen.count > available:
            yield (*key, "examples"), f"is more than the {available:,} that there are. Lower it."
    metrics = entry.metrics if isinstance(entry, EvaluationSpec) else ()
    for index, name in enumerate(metrics):
        if name.partition(":")[2] in (each.partition(":")[2] for each in metrics[:index]):
            yield (*key, "metrics", index), "has the name of an earlier one. Rename or remove it."
        elif flaw := metric_mistake(settings, name, catalog):
            yield (*key, "metrics", index), f"names {name}, which cannot be used. {flaw}"
    validation = training_selections(settings)[1]
    if validation.is_from_the_end and (count := _overfilled(chosen, validation, catalog)):
        way_out = (
            "Move it" if key == OBJECTIVE else "Give examples and val_examples that add up to less"
        )
        yield data, f"shares a list of {count:,} with val_data. {way_out}."
    parents = [(each.settings, "its parent's") for each in list(blueprint.parents.values())[:1]]
    for trained, whose in ((settings, "the"), *parents):
        if entry.data and not entry.allow_overlap and (where := _seen(chosen, trained, catalog)):
            way_out = "Move it." if key == OBJECTIVE else "Move it, or add `allow_overlap: true`."
            yield data, f"overlaps {whose} {where}. {way_out}"
            return


def _seen(chosen: Selection, settings: Settings, catalog: Catalog) -> str | None:
    """What of a run's training they overlap."""
    train = split_selections(settings)[0]
    if settings.layout:
        return layouts.repeats(chosen, settings, catalog)
    if isinstance(chosen.data, int):
        lists = map(key_of, (train, *mixed_selections(settings)))
        seen = chosen.part and key_of(chosen) in lists
        return "training examples, which come from the same list" if seen else None
    if key_of(chosen) == key_of(train) and _overlap(chosen.data, (0, settings.train_data)):
        return f"training range, 0 to {settings.train_data:,}"
    return None


def _in_selection(
    chosen: Selection, data: Key, source: Key, count: Key, catalog: Catalog
) -> Iterator[Mistake]:
    problem, size = problem_of(chosen), chosen.data
    if chosen.source == GENERATED and not isinstance(problem, GeneratedProblem):
        yield (
            source,
            f"""is "{GENERATED}", but {chosen.problem} takes an imported data set's name.""",
        )
    elif chosen.source != GENERATED and key_of(chosen).problem not in IMPORTABLE:
        yield source, f'is "{chosen.source}", but {chosen.problem} takes "{GENERATED}".'
    elif isinstance(size, int) and chosen.count * problem.positions(size) > MAX_GENERATED_POSITIONS:
        asked = f"asks for {chosen.count:,} examples of {problem.describe(size)}"
        yield data, f"{asked}, which will not fit in memory. Use fewer or smaller ones."
    if chosen.source == GENERATED or not (stored := catalog.find(key_of(chosen))):
        return
    has = f'"{stored.name}" has {stored.examples:,}'
    if not isinstance(size, int):
        if size[1] > stored.examples:
            yield data, f"reaches example {size[1]:,}, but {has}. Lower it."
    elif isinstance(problem, CorpusProblem):
        if (needed := problem.smallest_corpus(size)) > stored.examples:
            yield data, f"needs a text of {needed:,} bytes, but {has}. Use shorter passages."
    elif (needed := chosen.skip + chosen.count) > stored.examples:
        yield count, f"needs {needed:,} examples of {problem.describe(size)}, but {has}. Lower it."


def _overlap(one: Window, other: Window) -> bool:
    return one[0] < other[1] and other[0] < one[1]
