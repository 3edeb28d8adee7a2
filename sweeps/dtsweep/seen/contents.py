"""Finding the examples that two selections share, by their content and not by their names."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dtcore.data import Examples, Selection
from dtcore.problems import Arrays, CorpusProblem, Problem, SequenceProblem
from dtcore.problems.base import Rows
from dtsweep.seen.ancestry import ExamplesUsed
from dtsweep.store.catalog import Catalog, DataKey, key_of

Digests = NDArray[np.int64]
Mask = NDArray[np.bool_]
BYTES_AT_ONCE = 2**24


@lru_cache(maxsize=4096)
def may_share(one: Selection, other: Selection) -> bool:
    """False where their shapes alone tell that no example can be in both."""
    own, its = one.maker, other.maker
    if isinstance(own, Arrays) != isinstance(its, Arrays):
        return False
    if isinstance(own, SequenceProblem):  # Its size is only the most that an example may have.
        return one.problem == other.problem
    alike = not isinstance(its, SequenceProblem) and own.dimensions == its.dimensions
    return alike and own.positions(one.difficulty.largest) == its.positions(
        other.difficulty.largest
    )


def repeats(test: Selection, lesson: ExamplesUsed, catalog: Catalog) -> Mask:
    """Which of the test's examples are among the lesson's, whose data must be in the catalog."""
    if lesson.drawn_by:
        return _in_corpus(test, lesson.selection, catalog)
    return _shared(test, lesson.selection, catalog)


def in_other_parts(part: DataKey, others: Iterable[DataKey], catalog: Catalog) -> int:
    """How many of the inputs in one part of some arrays are also in these others."""
    own = catalog.input_hashes(part)
    return int(np.any([np.isin(own, catalog.input_hashes(key)) for key in others], axis=0).sum())


def found_among(wanted: Digests, candidates: Iterable[Digests]) -> Mask:
    found, known = set(), set(wanted.tolist())
    for some in candidates:
        found |= known.intersection(some.tolist())
    return np.isin(wanted, list(found))


def digests_of(examples: Examples) -> Digests:
    """A number for each. Python's own hash makes them, so they hold only within one process."""
    batches = examples.batches(_at_once(examples.problem, examples.rows))
    return np.concatenate([_digests(some.problem, some.rows[some.indices]) for some in batches])


@lru_cache(maxsize=1024)
def _shared(test: Selection, other: Selection, catalog: Catalog) -> Mask:
    return np.isin(_digests_in(test, catalog), _digests_in(other, catalog))


@lru_cache(maxsize=64)
def _in_corpus(test: Selection, other: Selection, catalog: Catalog) -> Mask:
    """A run may have drawn any passage of its part of the corpus."""
    problem = other.maker
    assert isinstance(problem, CorpusProblem)
    corpus, size = catalog.rows(other), test.difficulty.largest
    if len(corpus) < problem.smallest_corpus(size):
        return np.zeros(test.count, dtype=bool)
    passages = problem.passages(corpus, size, other.stream)
    return found_among(_digests_in(test, catalog), _in_slices(problem, passages))


@lru_cache(maxsize=16)
def _digests_in(selection: Selection, catalog: Catalog) -> Digests:
    catalog.prepare(selection)  # `plan` asks only of stored lists, so it writes nothing.
    examples = catalog.examples(selection)
    if isinstance(examples.problem, Arrays):  # The import has hashed their inputs.
        return catalog.input_hashes(key_of(selection))[examples.indices].view(np.int64)
    return digests_of(examples)


def _in_slices(problem: Problem, rows: Rows) -> Iterator[Digests]:
    step = _at_once(problem, rows)
    return (_digests(problem, rows[start : start + step]) for start in range(0, len(rows), step))


def _at_once(problem: Problem, rows: Rows) -> int:
    return max(1, BYTES_AT_ONCE // problem.content_of(rows[:1]).nbytes)


def _digests(problem: Problem, rows: Rows) -> Digests:
    flat = np.ascontiguousarray(problem.content_of(rows)).reshape(len(rows), -1)
    texts = flat.view(f"S{flat[0].nbytes}").ravel().tolist()  # This drops the zeros at the end.
    return np.fromiter(map(hash, texts), np.int64, len(rows))
