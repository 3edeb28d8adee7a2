"""The records of a run's epochs, tests and probes. Their field names are keys in stored JSON."""

import base64
import math
import zlib
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows


@dataclass(frozen=True, kw_only=True)
class Epoch:
    """One row of the history. A value that was not finite, as when training diverges, is None."""

    epoch: int
    """Counted from 0, as `lr_milestones` are."""
    loss: float | None
    grad_norm: float | None
    """The mean over updates, before clipping."""
    lr: float
    val_accuracy: float | None
    seconds: float
    steps: float | None = None
    """With halting, the mean number of steps on a token."""
    tau: float | None = None
    """With halting, the time penalty at the end of the epoch."""
    terms: dict[str, float | None] = field(default_factory=dict)
    """The mean of each named term of the loss."""

    @classmethod
    def of(cls, **columns: Any) -> "Epoch":
        """Build an epoch from its columns. A column that is not built in is a term of the loss."""
        built_in = {name: columns.pop(name) for name in EPOCH_COLUMNS if name in columns}
        return cls(**built_in, terms=columns)

    @property
    def columns(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in EPOCH_COLUMNS} | self.terms


EPOCH_COLUMNS = tuple(column.name for column in fields(Epoch) if column.name != "terms")


@dataclass(frozen=True, kw_only=True)
class Snapshots:
    """One example, and a net's answer to it at some iterations, packed to be stored."""

    iterations: tuple[int, ...]
    row_shape: tuple[int, ...]
    packed_row: str
    packed_answers: str
    are_bits: bool = True
    """Whether an answer has a bit for each position. If not, it has a class in four bytes."""
    unscored: str = ""
    """The positions that do not count, as packed bits."""
    right_at: tuple[int, ...] = ()
    """The iterations at which the answer is right, which need not mean equal to the target."""

    @classmethod
    def of(
        cls,
        row: Rows,
        answers: dict[int, NDArray[Any]],
        classes: int = 2,
        scored: NDArray[Any] | None = None,
    ) -> "Snapshots":
        flat = np.array([answer.ravel() for answer in answers.values()])
        frames = np.packbits(flat > 0, axis=1) if classes == 2 else flat.astype("<i4")
        return cls(
            iterations=tuple(answers),
            row_shape=row.shape,
            packed_row=_pack(row),
            packed_answers=_pack(frames),
            are_bits=classes == 2,
            unscored="" if scored is None else _pack(np.packbits(scored == 0)),
        )

    def row(self) -> Rows:
        return _unpack(self.packed_row).reshape(self.row_shape)

    def scored(self, shape: tuple[int, ...]) -> NDArray[Any]:
        packed = _unpack(self.unscored) if self.unscored else np.zeros(1, dtype=np.uint8)
        return np.logical_not(np.unpackbits(packed, count=math.prod(shape)).reshape(shape))

    def answers(self, shape: tuple[int, ...]) -> NDArray[Any]:
        """Return `[iterations, *shape]`."""
        frames = _unpack(self.packed_answers).reshape(len(self.iterations), -1)
        if not self.are_bits:
            return frames.view("<i4").reshape(-1, *shape)
        return np.unpackbits(frames, axis=1, count=math.prod(shape)).reshape(-1, *shape)


def pack_scores(scores: NDArray[Any]) -> str:
    """Encode each test example's score, from 0 to 1, as text. NaN marks an unscored example."""
    return _pack(scores.astype("<f2"))


def unpack_scores(packed: str) -> NDArray[np.float64]:
    return _unpack(packed).view("<f2").astype(np.float64)


def _pack(array: NDArray[Any]) -> str:
    return base64.b64encode(zlib.compress(array.tobytes())).decode()


def _unpack(text: str) -> Rows:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype=np.uint8)


@dataclass(frozen=True, kw_only=True)
class Level:
    """The result on the tokens of one difficulty, at the last iteration."""

    difficulty: int
    examples: int
    """The number of examples that have a scored token of this difficulty."""
    accuracy: float
    """The share of those examples with all such tokens right."""
    steps: float


@dataclass(frozen=True)
class Character:
    """A byte of text that the net read, and how well it predicted the next byte."""

    byte: int
    steps: int
    bits: float
    entropy: float


@dataclass(frozen=True)
class RestartsResult:
    """The result, by iteration, of choosing among the first `count` restarts."""

    count: int
    accuracy: list[float]
    position_accuracy: list[float]
    ceiling: list[float]
    """The share of examples that any of those restarts solves: what an oracle would score."""


@dataclass(frozen=True)
class Curve:
    """A test's result, by iteration. With halting, an iteration is a cap on the steps."""

    accuracy: list[float]
    """The share of examples with every scored position right."""
    position_accuracy: list[float]
    """The share of scored positions that are right."""
    steps: list[float] | None = None
    """The mean number of steps on a token, if the net or the rule decides when to stop."""
    bits: list[float] | None = None
    """For text, the cross-entropy in bits per character."""
    levels: tuple[Level, ...] = ()
    passage: tuple[Character, ...] = ()
    """For text, the first example."""
    snapshots: Snapshots | None = None
    """The answers to the first example, if an answer has a class for each input position."""
    misses: tuple[tuple[int, int], ...] = ()
    """The first examples that end wrong, as pairs of an index and a count of wrong positions."""
    example_scores: str = ""
    """Each example's score at the last iteration, as `pack_scores` encodes it."""
    miss_snapshots: Snapshots | None = None
    """Like `snapshots`, for the first example that is wrong if that one is right, or else right."""
    second_example: int | None = None
    """The index of that example."""
    metrics: dict[str, list[float | None]] = field(default_factory=dict)
    """The mean of each of the user's metrics, or None where it is not finite."""
    changing: bool = False
    """Whether the test ended too soon: more iterations would probably change its result."""
    by_restarts: tuple[RestartsResult, ...] = ()
    """With restarts, the results of using the first 1, 2, 4, ... of them, and then all."""


@dataclass(frozen=True)
class Readings:
    """The result of a probe."""

    x: list[int]
    """The iterations, or for `bit_flip` the positions of the flipped bit, from 0."""
    metrics: dict[str, list[float | None]]
    """Each metric at each `x`. A value is None if it is not finite, or has nothing to average."""
