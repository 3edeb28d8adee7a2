"""Whether examples exist in the numbers asked for."""

from collections.abc import Iterator

from dtcore.config.settings import GENERATED
from dtcore.data import Selection
from dtcore.problems import CorpusProblem, GeneratedProblem, PooledProblem
from dtsweep.spec.document import Key, Mistake
from dtsweep.store.catalog import IMPORTABLE, Catalog, key_of

MAX_GENERATED_POSITIONS = 2**35


def data_mistakes(
    chosen: Selection, data: Key, source: Key, count: Key, catalog: Catalog
) -> Iterator[Mistake]:
    problem, difficulty = chosen.maker, chosen.difficulty
    size, words = difficulty.size, difficulty.in_words(problem)
    if chosen.source == GENERATED and not isinstance(problem, GeneratedProblem):
        yield (
            source,
            f"""is "{GENERATED}", but {chosen.problem} takes an imported data set's name.""",
        )
    elif chosen.source != GENERATED and key_of(chosen).problem not in IMPORTABLE:
        yield source, f'is "{chosen.source}", but {chosen.problem} takes "{GENERATED}".'
    elif size and chosen.count * problem.positions(size) > MAX_GENERATED_POSITIONS:
        asked = f"asks for {chosen.count:,} examples of {words}"
        yield data, f"{asked}, which will not fit in memory. Use fewer or smaller ones."
    if chosen.source == GENERATED or not (stored := catalog.find(key_of(chosen))):
        return
    available = catalog.count(chosen) or 0
    has = f'"{stored.name}" has {available:,}'
    if not size:
        if difficulty.largest > stored.examples:
            yield data, f"reaches example {difficulty.largest:,}, but {has}. Lower it."
    elif isinstance(problem, CorpusProblem):
        if (needed := problem.smallest_corpus(size)) > stored.examples:
            yield data, f"needs a text of {needed:,} bytes, but {has}. Use shorter passages."
    elif not available and isinstance(problem, PooledProblem):
        sizes = catalog.sizes(chosen)
        there = f"only {problem.describe_range(min(sizes), max(sizes))}" if sizes else "none"
        yield data, f'asks for {words}, but "{stored.name}" has {there}.'
    elif (needed := chosen.skip + chosen.count) > available:
        yield count, f"needs {needed:,} examples of {words}, but {has}. Lower it."
