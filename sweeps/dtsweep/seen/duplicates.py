"""Finds the examples that two selections share, by their content and not by their names."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from dtcore.data import Examples, Selection
from dtcore.problems import Arrays, CorpusProblem, Problem, SequenceProblem
from dtcore.problems.base import Rows
from dtsweep.seen.ancestry import ExamplesUsed
from dtsweep.store.catalog import Catalog, DataKey, data_key

Hashes = NDArray[np.int64]
Mask = NDArray[np.bool_]
CHUNK_BYTES = 2**24


@lru_cache(maxsize=4096)
def may_share(a: Selection, b: Selection) -> bool:
    """Return False if the shapes alone show that no example can be in both selections."""
    problem_a, problem_b = a.problem_object, b.problem_object
    if isinstance(problem_a, Arrays) != isinstance(problem_b, Arrays):
        return False
    if isinstance(problem_a, SequenceProblem):  # A sequence's size is only an upper limit.
        return a.problem == b.problem
    if isinstance(problem_b, SequenceProblem) or problem_a.dimensions != problem_b.dimensions:
        return False
    return problem_a.positions(a.difficulty.largest) == problem_b.positions(b.difficulty.largest)


def repeats(test: Selection, used: ExamplesUsed, catalog: Catalog) -> Mask:
    """Return which test examples are among the `used` ones, whose data must be in the catalog."""
    if used.fresh_run:
        return _in_corpus(test, used.selection, catalog)
    return _in_selection(test, used.selection, catalog)


def count_in_other_files(key: DataKey, others: Iterable[DataKey], catalog: Catalog) -> int:
    """Count the inputs in one file of imported arrays that are also in the other files."""
    hashes = catalog.input_hashes(key)
    masks = [np.isin(hashes, catalog.input_hashes(other)) for other in others]
    return int(np.any(masks, axis=0).sum())


def is_among(hashes: Hashes, chunks: Iterable[Hashes]) -> Mask:
    """Work like `np.isin`, on candidates that are too many to hold in memory at once."""
    matches, known = set(), set(hashes.tolist())
    for chunk in chunks:
        matches |= known.intersection(chunk.tolist())
    return np.isin(hashes, list(matches))


def hashes_of(examples: Examples) -> Hashes:
    """Hash each example with Python's `hash`, so the values hold only within one process."""
    chunks = examples.batches(_chunk_size(examples.problem, examples.rows))
    return np.concatenate([_hashes(chunk.problem, chunk.rows[chunk.indices]) for chunk in chunks])


@lru_cache(maxsize=1024)
def _in_selection(test: Selection, other: Selection, catalog: Catalog) -> Mask:
    return np.isin(_selection_hashes(test, catalog), _selection_hashes(other, catalog))


@lru_cache(maxsize=64)
def _in_corpus(test: Selection, other: Selection, catalog: Catalog) -> Mask:
    """Compare with every passage of the run's split of the corpus, as it may have drawn any."""
    problem = other.problem_object
    assert isinstance(problem, CorpusProblem)
    corpus, size = catalog.rows(other), test.difficulty.largest
    if len(corpus) < problem.smallest_corpus(size):
        return np.zeros(test.count, dtype=bool)
    passages = problem.passages(corpus, size, other.stream)
    step = _chunk_size(problem, passages)
    chunks = (_hashes(problem, passages[i : i + step]) for i in range(0, len(passages), step))
    return is_among(_selection_hashes(test, catalog), chunks)


@lru_cache(maxsize=16)
def _selection_hashes(selection: Selection, catalog: Catalog) -> Hashes:
    catalog.prepare(selection)  # `plan` asks only about stored data, so it writes nothing here.
    examples = catalog.examples(selection)
    if isinstance(examples.problem, Arrays):  # Their inputs were hashed when they were imported.
        return catalog.input_hashes(data_key(selection))[examples.indices].view(np.int64)
    return hashes_of(examples)


def _chunk_size(problem: Problem, rows: Rows) -> int:
    return max(1, CHUNK_BYTES // problem.content_of(rows[:1]).nbytes)


def _hashes(problem: Problem, rows: Rows) -> Hashes:
    flat = np.ascontiguousarray(problem.content_of(rows)).reshape(len(rows), -1)
    strings = flat.view(f"S{flat[0].nbytes}").ravel().tolist()  # This drops trailing zeros.
    return np.fromiter(map(hash, strings), np.int64, len(rows))
