"""Entries of `evaluate` and `probes` that list several sizes or checkpoints."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import TypeVar

from dtcore.problems import PROBLEMS, PooledProblem, SizedProblem
from dtcore.problems.difficulty import Difficulty, Span
from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.schema import MeasurementSpec, Next, PerSize, Several, Weights
from dtsweep.text.words import show

Entry = TypeVar("Entry", bound=MeasurementSpec)


def one_for_each_size(entry: Entry, problem: str) -> list[Entry]:
    """The entries that it stands for, each as it would be written alone."""
    sizes, counts = _listed(entry, problem)
    named = entry.name and len(sizes) > 1
    return [
        entry.model_copy(
            update={
                "data": size,
                "iterations": counts[index % len(counts)],
                "name": f"{entry.name}, {_shown(size)}" if named else entry.name,
            }
        )
        for index, size in enumerate(sizes)
    ]


def one_for_each_checkpoint(entry: Entry, epochs: int) -> list[Entry]:
    """Those of its checkpoints that a run of so many epochs has."""
    listed = entry.checkpoint
    if not isinstance(listed, Several):
        return [entry] if isinstance(listed, str) or listed <= epochs else []
    return [
        entry.model_copy(
            update={
                "checkpoint": each,
                "name": entry.name and ", ".join([entry.name, *checkpoint_words(each)]),
            }
        )
        for each in listed.values
        if isinstance(each, str) or each <= epochs
    ]


def checkpoint_words(weights: Weights) -> list[str]:
    """What they add to a test's name."""
    return {"best": [], "last": ["last checkpoint"]}.get(str(weights), [f"epoch {weights}"])


def list_mistakes(key: Key, entry: MeasurementSpec, problem: str) -> Iterator[Mistake]:
    sizes, counts = _listed(entry, problem)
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
    """The count that an entry of one size asks for, if it asks for any."""
    if isinstance(entry.iterations, PerSize) and difficulty.size:
        per_size = Fraction(str(entry.iterations.per_size))  # Exact, so that 1.1 * 10 is 11.
        return math.ceil(per_size * difficulty.size)
    return entry.iterations if isinstance(entry.iterations, int) else None


def _listed(entry: MeasurementSpec, problem: str) -> tuple[tuple[object, ...], tuple[object, ...]]:
    data, iterations = entry.data, entry.iterations
    if isinstance(data, tuple) and _has_sizes(problem):
        data = Several(data)
    sizes = data.values if isinstance(data, Several) else (data,)
    return sizes, iterations.values if isinstance(iterations, Several) else (iterations,)


def _shown(size: object) -> str:
    if isinstance(size, Span):
        return f"{size.least} to {size.most}"
    return show(size.next if isinstance(size, Next) else size)


def _has_sizes(problem: str) -> bool:
    return problem not in PROBLEMS or isinstance(PROBLEMS[problem], SizedProblem)
