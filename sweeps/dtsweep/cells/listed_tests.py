"""Split an entry of `evaluate` or `probes` that lists several sizes or checkpoints."""

import itertools
import math
from collections.abc import Iterator
from fractions import Fraction
from typing import TypeVar

from dtcore.problems import PROBLEMS, PooledProblem, SizedProblem
from dtcore.problems.difficulty import Difficulty, Span
from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.field_types import NextPuzzles, PerSize, Several
from dtsweep.spec.schema import MeasurementSpec
from dtsweep.store.run_records import Weights
from dtsweep.text.words import show

Entry = TypeVar("Entry", bound=MeasurementSpec)
Values = tuple[object, ...]


def one_for_each_size(entry: Entry, problem: str) -> list[Entry]:
    """Return one entry for each size, as it would be written alone."""
    sizes, counts = _sizes_and_iterations(entry, problem)
    entries = []
    for size, count in zip(sizes, itertools.cycle(counts)):
        name = f"{entry.name}, {_size_words(size)}" if entry.name and len(sizes) > 1 else entry.name
        entries.append(entry.model_copy(update={"data": size, "iterations": count, "name": name}))
    return entries


def one_for_each_checkpoint(entry: Entry, epochs: int) -> list[Entry]:
    """Return one entry for each listed checkpoint that a run of this many epochs has."""
    if not isinstance(entry.checkpoint, Several):
        return [entry] if isinstance(entry.checkpoint, str) or entry.checkpoint <= epochs else []
    entries = []
    for checkpoint in entry.checkpoint.values:
        if isinstance(checkpoint, str) or checkpoint <= epochs:
            name = entry.name and ", ".join([entry.name, *checkpoint_words(checkpoint)])
            entries.append(entry.model_copy(update={"checkpoint": checkpoint, "name": name}))
    return entries


def checkpoint_words(weights: Weights) -> list[str]:
    """Return the words that the choice of checkpoint adds to a test's name."""
    return {"best": [], "last": ["last checkpoint"]}.get(str(weights), [f"epoch {weights}"])


def list_mistakes(key: Key, entry: MeasurementSpec, problem: str) -> Iterator[Mistake]:
    sizes, counts = _sizes_and_iterations(entry, problem)
    if isinstance(entry.iterations, Several) and len(counts) != len(sizes):
        cause = f"is a list of {len(counts)}, but data has {len(sizes)}."
        yield (*key, "iterations"), f"{cause} Give one for each, or one number for all."
    if isinstance(entry.iterations, PerSize) and not _has_sizes(problem):
        yield (*key, "iterations"), f"is per_size, but {problem} has no sizes. Use a number."
    pooled = isinstance(PROBLEMS.get(problem), PooledProblem)
    if not pooled and any(isinstance(size, Span) for size in sizes):
        yield (*key, "data"), f"is a range, but a test of {problem} has one size. List them."
    if 0 in sizes:
        yield (*key, "data"), f"has a size of 0. {problem} takes sizes, and not a window."


def iterations_of(entry: MeasurementSpec, difficulty: Difficulty) -> int | None:
    """Return the iterations that an entry of one size asks for, or None for `auto`."""
    if isinstance(entry.iterations, PerSize) and difficulty.size:
        per_size = Fraction(str(entry.iterations.per_size))  # Exact, so that 1.1 * 10 is 11.
        return math.ceil(per_size * difficulty.size)
    return entry.iterations if isinstance(entry.iterations, int) else None


def _sizes_and_iterations(entry: MeasurementSpec, problem: str) -> tuple[Values, Values]:
    data, iterations = entry.data, entry.iterations
    if isinstance(data, tuple) and _has_sizes(problem):  # Otherwise a pair is a window.
        data = Several(data)
    sizes = data.values if isinstance(data, Several) else (data,)
    return sizes, iterations.values if isinstance(iterations, Several) else (iterations,)


def _size_words(size: object) -> str:
    if isinstance(size, Span):
        return f"{size.least} to {size.most}"
    return show(size.next if isinstance(size, NextPuzzles) else size)


def _has_sizes(problem: str) -> bool:
    return problem not in PROBLEMS or isinstance(PROBLEMS[problem], SizedProblem)
