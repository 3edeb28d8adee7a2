"""Whether examples exist in the numbers asked for, and whether two uses of them overlap."""

from collections.abc import Iterator

from dtcore.config import GENERATED, Settings
from dtcore.data import (
    Selection,
    mixed_selections,
    split_selections,
)
from dtcore.problems import CorpusProblem, GeneratedProblem, problem_of
from dtcore.problems.base import Window
from dtsweep.datasets.catalog import IMPORTABLE, Catalog, key_of
from dtsweep.grid import layouts
from dtsweep.spec.document import Key, Mistake

MAX_GENERATED_POSITIONS = 2**35


def mistakes(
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


def seen_in_training(chosen: Selection, settings: Settings, catalog: Catalog) -> str | None:
    """What of a run's training they overlap."""
    train = split_selections(settings)[0]
    if settings.layout:
        return layouts.repeats(chosen, settings, catalog)
    if isinstance(chosen.data, int):
        lists = map(key_of, (train, *mixed_selections(settings)))
        seen = chosen.part and key_of(chosen) in lists
        return "training examples, which come from the same list" if seen else None
    if key_of(chosen) == key_of(train) and overlap(chosen.data, (0, settings.train_data)):
        return f"training range, 0 to {settings.train_data:,}"
    return None


def overfilled(one: Selection, other: Selection, catalog: Catalog) -> int | None:
    """The length of the stored list that both come from, if they cannot be kept apart in it."""
    shared = catalog.find(key_of(one)) if one.part and key_of(one) == key_of(other) else None
    if shared and (one.count + other.count > shared.examples or one.is_from_the_end):
        return shared.examples
    return None


def overlap(one: Window, other: Window) -> bool:
    return one[0] < other[1] and other[0] < one[1]
