"""Values that are each fine alone, but not together or not for this data."""

from collections.abc import Iterable, Iterator

from dtcore.config import ACT_SETTINGS, GENERATED, Settings
from dtcore.conflicts import conflicts
from dtcore.data import Selection, epoch_size, training_selections
from dtcore.problems import PROBLEMS, CorpusProblem, GeneratedProblem, SizedProblem
from dtcore.problems.base import Window
from dtsweep.blueprints import Blueprint, Finding
from dtsweep.cells import resolve, resolve_tests
from dtsweep.datasets.catalog import Catalog
from dtsweep.identity import unused
from dtsweep.spec.document import Key, dotted
from dtsweep.spec.schema import EvaluationSpec, Next

MAX_GENERATED_POSITIONS = 2**35
OBJECTIVE: Key = ("search", "objective")


def mistakes(blueprint: Blueprint, catalog: Catalog) -> Iterator[Finding]:
    settings = blueprint.settings()
    if found := list(_in_training(blueprint, settings, catalog)):
        yield from found
        return
    names: dict[str, Key] = {}
    tests = resolve_tests(list(blueprint.evaluate.values()), settings)
    for (key, entry), evaluation in zip(blueprint.evaluate.items(), tests, strict=True):
        yield from _in_evaluation(key, entry, evaluation.selection, settings, catalog)
        if (first := names.setdefault(evaluation.name, key)) != key:
            yield key, f'is named "{evaluation.name}", as {dotted(first)} is. Rename or remove one.'


def objective_mistakes(
    objective: EvaluationSpec, blueprints: list[Blueprint], catalog: Catalog
) -> Iterator[Finding]:
    """`blueprints` hold the extremes of the space, so any other window lies between theirs."""
    tested: dict[Key, Window] = {}
    for blueprint in blueprints:
        settings = blueprint.settings()
        chosen = resolve(objective, settings, "search").selection
        sized = isinstance(PROBLEMS[settings.problem], SizedProblem)
        if objective.data is None or isinstance(objective.data, Next):
            form = "a harder size, such as 64" if sized else "a fixed window, [start, stop]"
            yield (*OBJECTIVE, "data"), f"must be the same for every sample. Use {form}."
            continue
        if objective.allow_overlap:
            yield (*OBJECTIVE, "allow_overlap"), "would let the search see its data. Remove it."
        yield from _in_evaluation(OBJECTIVE, objective, chosen, settings, catalog)
        for key, entry in blueprint.evaluate.items():
            test = resolve(entry, settings, "test").selection
            if isinstance(test.data, int) or isinstance(chosen.data, int):
                continue
            start, stop = tested.get(key, test.data)
            tested[key] = span = min(start, test.data[0]), max(stop, test.data[1])
            if test.source == chosen.source and _overlap(span, chosen.data):
                yield (*OBJECTIVE, "data"), f"overlaps what {dotted(key)} may test on. Move it."


def warnings(blueprint: Blueprint) -> Iterator[Finding]:
    settings = blueprint.settings()
    epochs, stated = settings.epochs, blueprint.stated.keys()
    late = [milestone for milestone in settings.lr_milestones if milestone >= epochs]
    if late and settings.scheduler == "step" and stated & {"lr_milestones", "epochs"}:
        cause = f"leaves the milestone at {late[0]} beyond the last epoch, where it has no effect."
        yield blueprint.origin("lr_milestones", "epochs"), cause
    if settings.warmup_epochs > epochs:
        cause = (
            f"leaves {epochs} of a warm-up of {settings.warmup_epochs} epochs, so lr is never met."
        )
        yield blueprint.origin("warmup_epochs", "epochs"), cause


def without_effect(blueprints: Iterable[Blueprint]) -> Iterator[Finding]:
    """ACT's settings, where no cell that has them uses them."""
    idle: dict[Key, str] = {}
    used = set()
    for blueprint in blueprints:
        settings = blueprint.settings()
        cause = (
            "beside ponder_target. Keep one" if settings.act else "without `halting: act`. Add it"
        )
        for name in blueprint.stated.keys() & ACT_SETTINGS:
            key = blueprint.origin(name)
            key = key[: key.index(name) + 1]  # An axis as a whole.
            if name in unused(settings):
                idle[key] = f"has no effect {cause}."
            else:
                used.add(key)
    yield from sorted((key, sentence) for key, sentence in idle.items() if key not in used)


def _in_training(blueprint: Blueprint, settings: Settings, catalog: Catalog) -> Iterator[Finding]:
    origin = blueprint.origin
    if found := [(origin(name), sentence) for name, sentence in conflicts(settings)]:
        yield from found
        return
    if settings.batch_size > (examples := epoch_size(settings)):
        share = "" if settings.fresh_examples else " (80% of train_examples)"
        yield (
            origin("batch_size", "train_examples", "train_data"),
            f"makes a batch of {settings.batch_size:,} from {examples:,} training examples"
            f"{share}. Use a smaller batch, or more examples.",
        )
    train, _ = training_selections(settings)
    yield from _in_selection(train, origin("train_data"), origin("data_source"), catalog)


def _in_evaluation(
    key: Key, entry: EvaluationSpec, chosen: Selection, settings: Settings, catalog: Catalog
) -> Iterator[Finding]:
    data, problem = (*key, "data"), PROBLEMS[settings.problem]
    if (sized := isinstance(problem, SizedProblem)) != isinstance(chosen.data, int):
        form = "one size" if sized else "a window, such as [600k, 700k] or {next: 100k}"
        yield data, f"does not fit {settings.problem}. Use {form}."
        return
    yield from _in_selection(chosen, data, (*key, "data_source"), catalog)
    if isinstance(chosen.data, int):
        if reason := problem.refuse_for(chosen.data, settings):
            yield data, f"is {chosen.data}, but {reason}"
        return
    train, held_out = training_selections(settings)
    available = held_out.count if entry.data is None else chosen.data[1] - chosen.data[0]
    if chosen.count > available:
        yield (*key, "examples"), f"is more than the {available:,} that there are. Lower it."
    seen = chosen.source == train.source and _overlap(chosen.data, (0, settings.train_data))
    if seen and entry.data is not None and not entry.allow_overlap:
        way_out = "Move it." if key == OBJECTIVE else "Move it, or add `allow_overlap: true`."
        yield data, f"overlaps the training range, 0 to {settings.train_data:,}. {way_out}"


def _in_selection(chosen: Selection, data: Key, source: Key, catalog: Catalog) -> Iterator[Finding]:
    problem = PROBLEMS[chosen.problem]
    if isinstance(problem, GeneratedProblem) != (chosen.source == GENERATED):
        wanted = "an imported data set's name" if chosen.source == GENERATED else f'"{GENERATED}"'
        yield source, f'is "{chosen.source}", but {problem.name} takes {wanted}.'
    elif isinstance(problem, CorpusProblem) and isinstance(chosen.data, int):
        stored, needed = (
            catalog.find(chosen.source, problem.name),
            problem.smallest_corpus(chosen.data),
        )
        if stored and stored.examples < needed:
            has = f'"{stored.name}" has {stored.examples:,}'
            yield data, f"needs a text of {needed:,} bytes, but {has}. Use shorter passages."
    elif isinstance(chosen.data, int):
        assert isinstance(problem, GeneratedProblem)
        if reason := problem.refuse_size(chosen.data):
            yield data, f"is {chosen.data}, but {reason}"
        elif chosen.count * problem.positions(chosen.data) > MAX_GENERATED_POSITIONS:
            asked = f"{chosen.count:,} examples of {problem.describe(chosen.data)}"
            yield (
                data,
                f"asks for {asked}, which will not fit in memory. Use fewer or smaller ones.",
            )
    else:
        stored = catalog.find(chosen.source, chosen.problem)
        if stored and chosen.data[1] > stored.examples:
            has = f'"{stored.name}" has {stored.examples:,}'
            yield data, f"reaches example {chosen.data[1]:,}, but {has}. Lower it."


def _overlap(one: Window, other: Window) -> bool:
    return one[0] < other[1] and other[0] < one[1]
