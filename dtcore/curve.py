"""What an evaluation or a probe finds."""

from dataclasses import dataclass

from dtcore.film import Film


@dataclass(frozen=True, kw_only=True)
class Level:
    """The result on the tokens of one difficulty, at the last iteration."""

    difficulty: int
    examples: int
    """Those with a scored token of this difficulty."""
    accuracy: float
    """The share of them with all such tokens right."""
    steps: float


@dataclass(frozen=True)
class Character:
    """A byte that the net read, and how it fared in predicting the next."""

    byte: int
    steps: int
    bits: float
    entropy: float


@dataclass(frozen=True)
class Curve:
    """Each list has a value for each iteration that was read. Under ACT, an iteration is a cap."""

    accuracy: list[float]
    """The share of examples with every scored position right."""
    position_accuracy: list[float]
    """The share of scored positions that are right."""
    steps: list[float] | None = None
    """Under ACT, the mean number on a token."""
    bits: list[float] | None = None
    """For text, the cross-entropy in bits per character."""
    levels: tuple[Level, ...] = ()
    passage: tuple[Character, ...] = ()
    """For text, the first example."""
    film: Film | None = None
    """For a convolutional net read from iteration 1, the first example."""


@dataclass(frozen=True)
class Readings:
    x: list[int]
    """Iterations; for `bit_flip`, the position of the bit, from 0."""
    metrics: dict[str, list[float | None]]
    """None where there is nothing to average, or the value is not finite."""
