"""What a problem must say about itself.

Examples are kept as compact rows of bytes and encoded a batch at a time. Problems use only the
methods of the tensors that they are handed, so that a report never imports torch.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.settings import GENERATED, Part

if TYPE_CHECKING:
    from torch import Tensor

Rows = NDArray[np.uint8]
Encoded = tuple[NDArray[Any], NDArray[Any]]
Stream = Literal["train", "validation", "search", "test"]
WHOLE = "all"
"""The name of a data set's only part."""


class Picture(NamedTuple):
    colours: NDArray[np.uint8]
    """`[height, width, 3]`."""
    glyphs: Sequence[str] = ()
    """A character for each position, or none at all."""
    upwards: bool = False
    """Whether the first row is at the bottom."""


class Problem(Part, ABC):
    """A task whose answer is usually a class at each position.

    Unless it is a `SequenceProblem`, the whole input is one token.
    """

    name: ClassVar[str]
    channels: int = 0
    dimensions: int = 0
    """Our nets need both. With a user's net, inputs and targets may have any shape."""
    classes: int = 2
    vocabulary: int | None = None
    """If it is set, inputs are whole numbers `[batch, *positions]` below it, with no channels."""
    tolerance: float | None = None
    """If it is set, targets are real numbers, and an answer is right when it is this near."""
    symbols: Sequence[str] = ()
    """How people write each token, and each class. By default they are numbered."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    fallbacks: ClassVar[Mapping[str, Any]] = {}
    """For what the `defaults` of a subclass leave out."""
    rows_are_bits: ClassVar[bool] = False
    """Whether a row is a bit string of which any bit can be flipped."""
    scores_each_token: ClassVar[bool] = False
    """For a language model: accuracy is the share of right tokens, and their bits are measured."""
    draws_as_it_encodes = False
    draws_in_training = False
    """Whether `encode_for` may use its key in every split, and whether in training alone."""

    @classmethod
    def options_in(cls, settings: Settings) -> dict[str, Any]:
        """The settings of ours that change its examples, where they are not at their defaults."""
        return {}

    @classmethod
    def with_options(cls, options: dict[str, Any]) -> Problem:
        return cls(**options)

    @abstractmethod
    def encode(self, rows: Rows) -> Encoded:
        """Inputs `[batch, channels, *positions]` and targets `[batch, *positions]` or `[batch]`."""

    @abstractmethod
    def describe(self, size: int) -> str:
        """A size in words, such as "512 bits"."""

    def describe_range(self, first: int, last: int) -> str:
        """A span of sizes, or a window of a sorted list, in words."""
        return f"{first:,} to {self.describe(last)}"

    @abstractmethod
    def positions(self, size: int) -> int:
        """How many positions an input has at this size."""

    @abstractmethod
    def two_rows(self, size: int) -> Rows:
        """Examples to try a net on. Where real ones need a data set, they are blank."""

    def scored(self, inputs: Tensor) -> Tensor | None:
        """Which positions count, or None when all do."""
        return None

    def encode_for(self, rows: Rows, split: Stream, key: Sequence[int]) -> Encoded:
        """`encode`, for a problem that treats the splits differently. `key` is a random seed."""
        return self.encode(rows)

    def content_of(self, rows: Rows) -> NDArray[Any]:
        """What makes two examples the same one. Zeros at the end of it are only padding."""
        return self.encode(rows)[0]

    def counted_positions(self, inputs: Tensor, targets: Tensor) -> Tensor | None:
        """`scored`, for a problem whose inputs alone do not tell."""
        return self.scored(inputs)

    def wrong_positions(self, predicted: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        if self.tolerance is None:
            return predicted != targets
        wrong = ~((predicted.reshape(targets.shape) - targets).abs() <= self.tolerance)
        counted = self.counted_positions(inputs, targets)
        return wrong if counted is None else wrong & counted.bool()

    def predict(self, logits: Tensor, inputs: Tensor) -> Tensor:
        """The classes that `logits` give, `[batch, *positions]`. As in targets, unscored are 0."""
        if self.tolerance is not None:
            return logits
        answer = logits[:, 1] > logits[:, 0] if self.classes == 2 else logits.argmax(dim=1)
        scored = self.scored(inputs)
        return answer if scored is None else answer * scored

    def judges_each_bit(self) -> bool:
        """Whether an answer is a bit at each position, which is right or wrong by itself."""
        return self._judges_as(Problem)

    def _judges_as(self, kind: Any) -> bool:
        names = ("predict", "wrong_positions", "present", "difficulties")
        is_own = all(getattr(type(self), name) is getattr(kind, name) for name in names)
        return (
            is_own and self.classes == 2 and self.tolerance is None and not self.scores_each_token
        )

    def present(self, inputs: Tensor) -> Tensor:
        """Booleans `[batch, tokens]`, false for the padding after an example's end."""
        return inputs.new_ones(len(inputs), 1).bool()

    def difficulties(self, inputs: Tensor) -> Tensor | None:
        """Each token's difficulty, `[batch, tokens]`, where that varies within a size."""
        return None

    def picture(self, row: Rows) -> Picture:
        """One example's input, for people: in its own colours, or its first channel in grey."""
        inputs = self.encode(row[None])[0][0]
        if self.vocabulary:
            paper = np.full((*inputs.reshape(-1, inputs.shape[-1]).shape, 3), 240, dtype=np.uint8)
            return Picture(paper, [self.symbol(token) for token in inputs.ravel().tolist()])
        channels = inputs.reshape(len(inputs), -1, inputs.shape[-1])
        image = channels if len(channels) == 3 else channels[:1].repeat(3, axis=0)
        scaled = (image - image.min()) / (np.ptp(image) or 1)
        return Picture((255 * scaled).astype(np.uint8).transpose(1, 2, 0))

    def symbol(self, number: int) -> str:
        return self.symbols[number] if number < len(self.symbols) else str(number)

    def positions_in(self, inputs: NDArray[Any] | Tensor) -> tuple[int, ...]:
        """The shape of the positions in a batch of inputs."""
        return tuple(inputs.shape[1 if self.vocabulary else 2 :])

    def refuse_for(self, size: int, settings: Settings) -> str | None:
        """Why a run with these settings cannot take examples of this size, if it cannot."""
        return None

    def check(self, settings: Settings) -> None:
        """Refuse settings under which a run would have no examples."""
        if (settings.train_examples or 0) > settings.train_data:
            cause = f"is more than the {settings.train_data:,} of train_data. Lower it."
            raise SettingError("train_examples", cause)
        _refuse_fresh_from_a_list(settings)


class SizedProblem(Problem):
    """A problem whose difficulty is a size, at which it has any number of examples.

    The other kind is a stored list sorted from easy to hard, and its difficulty is a window.
    """

    def refuse_size(self, size: int) -> str | None:
        """Why there are no examples of this size, if there are none."""
        return None

    def part(self, size: int, stream: Stream) -> str:
        """The name of the list that holds such examples, if a stored data set has several."""
        return ""

    def describe(self, size: int) -> str:
        return f"size {size}"

    def check(self, settings: Settings) -> None:
        if settings.train_examples is None:
            raise SettingError("train_examples", f"is null, but {settings.problem} needs a number.")
        if not isinstance(self, CorpusProblem):
            _refuse_fresh_from_a_list(settings)


class GeneratedProblem(SizedProblem):
    """A problem whose examples are made from random bits."""

    @abstractmethod
    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        """`count` examples, of which the first do not depend on `count`.

        Use `stream.random_raw` alone: numpy keeps only the raw bits the same across versions.
        """

    def two_rows(self, size: int) -> Rows:
        return self.generate(size, 2, np.random.PCG64(0))

    def positions(self, size: int) -> int:
        return math.prod(self.positions_in(self.encode(self.two_rows(size))[0]))

    def part(self, size: int, stream: Stream) -> str:
        return str(size)


class CorpusProblem(SizedProblem):
    """A problem whose examples are cut from a stored corpus."""

    @abstractmethod
    def passages(self, corpus: Rows, size: int, stream: Stream) -> Rows:
        """Every example in the stream's own part of the corpus, as a view of it."""

    @abstractmethod
    def smallest_corpus(self, size: int) -> int:
        """The length at which every part has an example."""


class PooledProblem(SizedProblem):
    """A problem whose data set is one list, with examples of many sizes.

    Training takes every size up to `train_data`, and a test takes one size or a range.
    """

    @abstractmethod
    def sizes_for(self, rows: Rows, stream: Stream) -> NDArray[Any]:
        """Each example's size, or 0 if it is not for that stream."""

    def part(self, size: int, stream: Stream) -> str:
        return WHOLE

    def check(self, settings: Settings) -> None:
        super().check(settings)
        takes = f"{settings.problem} trains on every size up to train_data"
        if settings.train_mix:
            raise SettingError("train_mix", f"is not needed, since {takes}. Remove it.")
        if settings.val_data and settings.val_data <= settings.train_data:
            raise SettingError("val_data", f"is {settings.val_data}, but {takes}. Raise it.")


def part_by_split(size: int, stream: Stream) -> str:
    """`part`, for a data set that has a training list and a test list of each size."""
    return f"{'train' if stream in ('train', 'validation') else 'test'}-{size}"


def _refuse_fresh_from_a_list(settings: Settings) -> None:
    if settings.fresh_examples and settings.data_source != GENERATED:
        cause = f'is true, but the data set "{settings.data_source}" is a fixed list.'
        raise SettingError("fresh_examples", f"{cause} Use false.")
