"""Which examples a run trains on and is tested on. None of it depends on the run's seed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.problems import PROBLEMS
from dtcore.problems.base import Difficulty, Encoded, GeneratedProblem, Problem, Rows

Stream = Literal["train", "validation", "search", "test"]
Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Examples:
    """Some of a problem's rows. The rows may be memory-mapped; only a batch is ever copied."""

    problem: Problem
    rows: Rows
    indices: Indices

    @classmethod
    def whole(cls, problem: Problem, rows: Rows) -> Examples:
        return cls(problem, rows, np.arange(len(rows)))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, chosen: slice | Indices) -> Examples:
        return Examples(self.problem, self.rows, self.indices[chosen])

    def encode(self) -> Encoded:
        return self.problem.encode(self.rows[self.indices])


class Splits(NamedTuple):
    train: Examples
    validation: Examples


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Examples by description: the head of a generated stream, or part of a shuffled window."""

    problem: str
    source: str
    data: Difficulty
    stream: Stream
    count: int
    skip: int = 0
    """How many of a stored window's shuffled examples come before these."""

    def examples(self, stored: Rows | None = None) -> Examples:
        """Generate them, or take them from `stored`, which is sorted from easy to hard."""
        if isinstance(self.data, int):
            return generate(self.problem, self.data, self.count, self.stream)
        start, stop = self.data
        if stored is None or len(stored) < stop:
            raise ValueError(f"{self.problem} needs a stored set of at least {stop:,} examples.")
        order = start + shuffled(stop - start, np.random.PCG64(0))
        return Examples(PROBLEMS[self.problem], stored, order[self.skip : self.skip + self.count])


def shuffled(count: int, stream: np.random.BitGenerator) -> Indices:
    """A permutation that, unlike numpy's own, is the same in every version of numpy."""
    return np.argsort(stream.random_raw(count), kind="stable")


def generate(problem: str, size: int, count: int, stream: Stream = "test") -> Examples:
    """The first `count` examples of one of the problem's four separate streams."""
    maker = PROBLEMS[problem]
    if not isinstance(maker, GeneratedProblem):
        raise ValueError(f"{problem} cannot be generated: its examples come from a data set.")
    if reason := maker.refuse_size(size):
        raise ValueError(reason)
    bits = np.random.PCG64([get_args(Stream).index(stream), size])
    return Examples.whole(maker, maker.generate(size, count, bits))


def training_selections(settings: Settings) -> tuple[Selection, Selection]:
    """The training and the validation examples: `train_examples`, split 80/20."""
    generated = isinstance(PROBLEMS[settings.problem], GeneratedProblem)
    if generated and settings.train_examples is None:
        raise ValueError("Generated data needs a number of train_examples.")
    total = settings.train_examples or settings.train_data
    share = total * 4 // 5
    train = Selection(
        problem=settings.problem,
        source=settings.data_source,
        data=settings.train_data if generated else (0, settings.train_data),
        stream="train",
        count=share,
    )
    skip = 0 if generated else share
    return train, replace(train, stream="validation", count=total - share, skip=skip)


def splits_for(settings: Settings, stored: Rows | None = None) -> Splits:
    return Splits(*(selection.examples(stored) for selection in training_selections(settings)))
