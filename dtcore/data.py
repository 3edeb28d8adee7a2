"""The examples that a run trains on and is tested on. Only `fresh_examples` depend on its seed."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.config.settings import GENERATED, Values
from dtcore.plugins.classes import code_of
from dtcore.problems import options_of, problem_of, problem_with, settings_for
from dtcore.problems.base import (
    CorpusProblem,
    Encoded,
    GeneratedProblem,
    PooledProblem,
    Problem,
    Rows,
    SizedProblem,
    Stream,
)
from dtcore.problems.difficulty import Difficulty, Size, Span, Window

Indices = NDArray[np.intp]
FIXED_SAMPLE_SIZE = 1000
"""How many examples measure training accuracy, and with `fresh_examples` validation accuracy."""


@dataclass(frozen=True)
class Examples:
    """Some of a problem's rows. The rows may be memory-mapped; only a batch is ever copied."""

    problem: Problem
    rows: Rows
    indices: Indices
    split: Stream = "test"
    key: tuple[int, ...] = ()
    """In training, the seed and the epoch, which seed a problem's augmentation."""

    @classmethod
    def whole(cls, problem: Problem, rows: Rows) -> Examples:
        return cls(problem, rows, np.arange(len(rows)))

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: slice | Indices) -> Examples:
        return replace(self, indices=self.indices[index])

    def batches(self, size: int) -> Iterator[Examples]:
        return (self[start : start + size] for start in range(0, len(self), size))

    def batches_of_about(self, size: int) -> Iterator[Examples]:
        """A rest of under half a batch joins the last one, since it would cost nearly as much."""
        starts = range(0, max(1, len(self) - (size - 1) // 2), size) if len(self) else ()
        return (self[start:stop] for start, stop in pairwise([*starts, len(self)]))

    def encode(self) -> Encoded:
        """Return inputs and targets. A test seeds each example, so its batch size is irrelevant."""
        if self.problem.encodes_randomly and self.split in ("search", "test") and len(self) > 1:
            inputs, targets = zip(*map(Examples.encode, self.batches(1)), strict=True)
            return np.concatenate(inputs), np.concatenate(targets)
        key = [*self.key, *self.indices[:1].tolist()]
        return self.problem.encode_for(self.rows[self.indices], self.split, key)

    def fresh(self, size: int, count: int, bits: np.random.BitGenerator) -> Examples:
        """Return new examples: generated if the problem can be, or else drawn from all the rows."""
        if isinstance(self.problem, GeneratedProblem):
            return Examples.whole(self.problem, self.problem.generate(size, count, bits))
        drawn = bits.random_raw(count) % len(self.rows)
        return Examples(self.problem, self.rows, drawn.astype(np.intp))


class Splits(NamedTuple):
    train: Examples
    validation: Examples


@dataclass(frozen=True, kw_only=True)
class Selection:
    """A recipe for examples: the first of a generated stream, or a slice of a shuffled list."""

    problem: str
    source: str
    data: int | tuple[int, int]
    """`data` and `least` are how the difficulty is stored. Read `difficulty` instead."""
    stream: Stream
    count: int
    skip: int = 0
    """How many of a stored list's shuffled examples come before these."""
    options: Values = ()
    """The settings that change the problem's examples."""
    code: str = ""
    """The fingerprint of a user's problem."""
    least: int | None = None

    @property
    def difficulty(self) -> Difficulty:
        if isinstance(self.data, tuple):
            return Window(*self.data)
        return Span(self.least, self.data) if self.least else Size(self.data)

    def at(self, difficulty: Difficulty) -> Selection:
        """Return the same selection at another difficulty."""
        if isinstance(difficulty, Span):
            return replace(self, data=difficulty.most, least=difficulty.least)
        return replace(self, data=difficulty.as_numbers, least=None)

    @property
    def sizes(self) -> range:
        """Every size that the examples may have, in a problem that has sizes."""
        return range(self.least or self.difficulty.largest, self.difficulty.largest + 1)

    @property
    def problem_object(self) -> Problem:
        return problem_with(self.problem, self.options)

    @property
    def part(self) -> str:
        """The name of the stored list that holds the examples, if the data set has several."""
        if self.source == GENERATED or not isinstance(problem := self.problem_object, SizedProblem):
            return ""
        return problem.part(self.difficulty.largest, self.stream)

    @property
    def is_from_a_list(self) -> bool:
        """Whether there are only so many such examples, unlike generated ones."""
        return bool(self.part) or not isinstance(self.problem_object, SizedProblem)

    @property
    def source_stream(self) -> Stream:
        """The stream whose list holds the examples. With `skip`, it is the rest of training's."""
        return "train" if self.skip else self.stream

    def examples(self, stored: Rows | None = None) -> Examples:
        """Generate the examples, or take them from `stored`, a corpus or a list of rows."""
        problem, size = self.problem_object, self.difficulty.size
        if self.source == GENERATED and size:
            return _generate(problem, self.problem, size, self.count, self.stream)
        if stored is None:
            raise ValueError(f'{self.problem} needs the stored data set "{self.source}".')
        if isinstance(problem, CorpusProblem) and size:
            passages = Examples(problem, problem.passages(stored, size, self.stream), np.arange(0))
            return passages.fresh(size, self.count, _bits(self.stream, size))
        order = self._shuffled_indices(stored)
        for_tuning = self.stream == "search" or (self.stream == "validation" and not self.skip)
        if for_tuning and not isinstance(self.difficulty, Window):
            order = order[::-1]  # A test takes the first of the list, so these are the last.
        return Examples(problem, stored, order[self.skip : self.skip + self.count], self.stream)

    def _shuffled_indices(self, stored: Rows) -> Indices:
        """Return the indices of all stored examples of this difficulty, in a fixed shuffle."""
        problem, difficulty = self.problem_object, self.difficulty
        start, stop = difficulty.as_numbers if isinstance(difficulty, Window) else (0, len(stored))
        if len(stored) < stop:
            raise ValueError(f"{self.problem} needs a stored set of at least {stop:,} examples.")
        order = start + shuffled(stop - start, np.random.PCG64(0))
        if not isinstance(problem, PooledProblem):
            return order
        sizes = problem.sizes_for(stored, self.source_stream)[order]
        return _interleaved([order[sizes == size] for size in self.sizes])


def _interleaved(groups: list[Indices]) -> Indices:
    """Merge the groups so that every stretch of the result has each in proportion to its length."""
    places = [(np.arange(len(group)) + 0.5) / max(1, len(group)) for group in groups]
    return np.concatenate(groups)[np.concatenate(places).argsort(kind="stable")]


def divided(rows: range, count: int) -> list[range]:
    """Cut the rows into `count` stretches whose lengths differ by at most 1."""
    ends = (len(rows) * index // max(1, count) for index in range(count + 1))
    return [rows[start:stop] for start, stop in pairwise(ends)]


def shuffled(count: int, stream: np.random.BitGenerator) -> Indices:
    """Return a permutation that, unlike numpy's own, is the same in every version of numpy."""
    return np.argsort(stream.random_raw(count), kind="stable")


def generate(
    problem: str, size: int, count: int, stream: Stream = "test", **changes: Any
) -> Examples:
    """Return the first `count` examples of one of the problem's four separate streams."""
    if size < 1 or count < 1 or stream not in get_args(Stream):
        raise ValueError(f"size and count must be 1 or more, and stream one of {get_args(Stream)}.")
    return _generate(problem_of(settings_for(problem, **changes)), problem, size, count, stream)


def _generate(problem: Problem, name: str, size: int, count: int, stream: Stream) -> Examples:
    if not isinstance(problem, GeneratedProblem):
        raise ValueError(f"{name} cannot be generated: its examples come from a data set.")
    if reason := problem.refuse_size(size):
        raise ValueError(reason)
    return Examples.whole(problem, problem.generate(size, count, _bits(stream, size)))


def _bits(stream: Stream, size: int) -> np.random.BitGenerator:
    return np.random.PCG64([get_args(Stream).index(stream), size])


def epoch_size(settings: Settings) -> int:
    total = settings.train_examples or settings.train_data
    if settings.fresh_examples:
        return total
    return total * 4 // 5 if settings.held_out is None else total - settings.held_out


def epoch_stream(settings: Settings, epoch: int) -> np.random.BitGenerator:
    """Return the generator for an epoch's order or fresh examples, and for its method's draws."""
    return np.random.PCG64(np.random.SeedSequence(settings.seed, spawn_key=(epoch,)))


def sizes_in_epoch(settings: Settings, epoch: int, updates: int | None = None) -> list[int]:
    """Return the problem size of each of an epoch's batches."""
    sizes = settings.train_sizes
    count = updates or epoch_size(settings) // settings.batch_size
    if settings.curriculum:
        sizes = [sizes[epoch * len(sizes) // settings.epochs]]
    return [sizes[update % len(sizes)] for update in range(epoch * count, (epoch + 1) * count)]


def training_selections(settings: Settings) -> tuple[Selection, Selection]:
    """Return the training examples at `train_data`, and the validation examples."""
    train, held_out = split_selections(settings)
    held_out = replace(held_out, count=settings.val_examples or held_out.count)
    if (size := settings.val_data) is None:
        return train, held_out
    skip = held_out.skip if size in settings.train_sizes else 0
    return train, replace(held_out.at(Size(size)), skip=skip)


def mixed_selections(settings: Settings) -> list[Selection]:
    """Return the training examples at the other sizes of `train_mix`, from the smallest up."""
    sizes = (size for size in settings.train_sizes if size != settings.train_data)
    return [replace(split_selections(settings)[0], data=size) for size in sizes]


def all_selections(settings: Settings) -> list[Selection]:
    return [*training_selections(settings), *mixed_selections(settings)]


def split_selections(settings: Settings) -> tuple[Selection, Selection]:
    """Split `train_examples` examples at `train_data` into training and validation.

    With `fresh_examples`, both are fixed samples that serve only to measure accuracy. If none are
    held out, validation takes the end of a stored list, whether or not that is trained on.
    """
    sized = isinstance(problem_of(settings), SizedProblem)
    if sized and settings.train_examples is None:
        raise ValueError("Generated data needs a number of train_examples.")
    total = settings.train_examples or settings.train_data
    train_count = epoch_size(settings)
    held_out = total - train_count
    if settings.fresh_examples:
        train_count = held_out = min(total, FIXED_SAMPLE_SIZE)
    train = Selection(
        problem=settings.problem,
        source=settings.data_source,
        data=settings.train_data if sized else (0, settings.train_data),
        stream="train",
        count=train_count,
        options=options_of(settings),
        code=code_of([settings.problem]),
        least=1 if isinstance(problem_of(settings), PooledProblem) else None,
    )
    skip = train_count if held_out and train.is_from_a_list else 0
    count = held_out or min(total, FIXED_SAMPLE_SIZE)
    return train, replace(train, stream="validation", count=count, skip=skip)


def splits_for(settings: Settings, stored: Rows | None = None) -> Splits:
    return Splits(*(selection.examples(stored) for selection in training_selections(settings)))
