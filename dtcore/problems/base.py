"""The base classes of problems.

Examples are stored as compact rows of bytes and encoded a batch at a time. Problems use only the
methods of the tensors that they are handed, so that a report never imports torch.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.parts import built_in_settings_of
from dtcore.config.settings import GENERATED, Part
from dtcore.plugins.classes import is_built_in

if TYPE_CHECKING:
    from torch import Tensor as Tensor
else:
    Tensor = Any  # Problems import this name for their annotations.

Rows = NDArray[np.uint8]
Encoded = tuple[NDArray[Any], NDArray[Any]]
Stream = Literal["train", "validation", "search", "test"]
ONLY_LIST = "all"
"""The name of the list in a data set that has only one."""


class Picture(NamedTuple):
    colours: NDArray[np.uint8]  # [height, width, 3]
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
    """The built-in nets need `channels` and `dimensions`. A user's net may take any shapes."""
    classes: int = 2
    vocabulary: int | None = None
    """If it is set, inputs are whole numbers `[batch, *positions]` below it, with no channels."""
    tolerance: float | None = None
    """If it is set, targets are real numbers, and an answer is right when it is this near."""
    symbols: Sequence[str] = ()
    """How a report writes each token and class. By default they are numbered."""
    defaults: ClassVar[Mapping[str, Any]] = {}
    fallback_defaults: ClassVar[Mapping[str, Any]] = {}
    """These fill in whatever the `defaults` of a subclass leave out."""
    rows_are_bits: ClassVar[bool] = False
    """Whether a row is a bit string of which any bit can be flipped."""
    scores_each_token: ClassVar[bool] = False
    """Whether it is scored as a language model is: by accuracy and bits for each token."""
    encodes_randomly = False
    """Whether `encode_for` may draw random numbers in every split."""
    augments_training = False
    """Whether `encode_for` draws random numbers in training alone."""

    @classmethod
    def options_in(cls, settings: Settings) -> dict[str, Any]:
        """Return the problem's built-in settings that the run does not leave at their defaults."""
        options = {}
        for base in filter(is_built_in, cls.__mro__):
            for name, setting in built_in_settings_of(base).items():
                if (value := getattr(settings, name, setting.default)) != setting.default:
                    options[name] = value
        return options

    @classmethod
    def with_options(cls, options: dict[str, Any]) -> Self:
        return cls(**options)

    @abstractmethod
    def encode(self, rows: Rows) -> Encoded:
        """Return inputs `[batch, channels, *positions]`, and a target for each position or row."""

    @abstractmethod
    def describe(self, size: int) -> str:
        """Put a size in words, such as "512 bits"."""

    def describe_range(self, first: int, last: int) -> str:
        """Put a span of sizes, or a window of a sorted list, in words."""
        return f"{first:,} to {self.describe(last)}"

    @abstractmethod
    def positions(self, size: int) -> int:
        """Return how many positions an input has at this size."""

    @abstractmethod
    def two_rows(self, size: int) -> Rows:
        """Return two examples to try a net on. They are blank if real ones need a data set."""

    def scored(self, inputs: Tensor) -> Tensor | None:
        """Return a mask of the positions that count, or None if all do."""
        return None

    def encode_for(self, rows: Rows, split: Stream, key: Sequence[int]) -> Encoded:
        """Like `encode`, for a problem that treats the splits differently. `key` is a seed."""
        return self.encode(rows)

    def content_of(self, rows: Rows) -> NDArray[Any]:
        """Return the array by which duplicate examples are found. Trailing zeros are padding."""
        return self.encode(rows)[0]

    def counted_positions(self, inputs: Tensor, targets: Tensor) -> Tensor | None:
        """Like `scored`, for a problem that needs the targets to tell which positions count."""
        return self.scored(inputs)

    def wrong_positions(self, predicted: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        """Return a mask like `targets`. An example is solved if it is false everywhere."""
        if self.tolerance is None:
            return predicted != targets
        wrong = ~((predicted.reshape(targets.shape) - targets).abs() <= self.tolerance)
        counted = self.counted_positions(inputs, targets)
        return wrong if counted is None else wrong & counted.bool()

    def predict(self, logits: Tensor, inputs: Tensor) -> Tensor:
        """Return the answer, `[batch, *positions]`. Unscored positions are 0, as in the targets."""
        if self.tolerance is not None:
            return logits
        # Along this axis, `max` is about twenty times as fast as `argmax`.
        answer = logits[:, 1] > logits[:, 0] if self.classes == 2 else logits.max(dim=1).indices
        scored = self.scored(inputs)
        return answer if scored is None else answer * scored

    def scores_each_bit(self) -> bool:
        """Whether an answer is a bit at each position, which is right or wrong by itself."""
        return self._scores_bits_like(Problem)

    def _scores_bits_like(self, base: Any) -> bool:
        """Whether the targets are bits, and no subclass has changed how `base` scores them."""
        names = ("predict", "wrong_positions", "present", "difficulties")
        unchanged = all(getattr(type(self), name) is getattr(base, name) for name in names)
        has_bits = self.classes == 2 and self.tolerance is None
        return unchanged and has_bits and not self.scores_each_token

    def present(self, inputs: Tensor) -> Tensor:
        """Return a mask `[batch, tokens]` that is false for the padding after an example's end."""
        return inputs.new_ones(len(inputs), 1).bool()

    def difficulties(self, inputs: Tensor) -> Tensor | None:
        """Return each token's difficulty, `[batch, tokens]`, if that varies within a size."""
        return None

    def picture(self, row: Rows) -> Picture:
        """Draw an input for the report: as symbols, in RGB, or as its first channel in grey."""
        inputs = self.encode(row[None])[0][0]
        if self.vocabulary:
            grey = np.full((*inputs.reshape(-1, inputs.shape[-1]).shape, 3), 240, dtype=np.uint8)
            return Picture(grey, [self.symbol(token) for token in inputs.ravel().tolist()])
        channels = inputs.reshape(len(inputs), -1, inputs.shape[-1])
        image = channels if len(channels) == 3 else channels[:1].repeat(3, axis=0)
        scaled = (image - image.min()) / (np.ptp(image) or 1)
        return Picture((255 * scaled).astype(np.uint8).transpose(1, 2, 0))

    def symbol(self, number: int) -> str:
        return self.symbols[number] if number < len(self.symbols) else str(number)

    def positions_in(self, inputs: NDArray[Any] | Tensor) -> tuple[int, ...]:
        """Return the shape of the positions in a batch of inputs."""
        return tuple(inputs.shape[1 if self.vocabulary else 2 :])

    def refuse_for_run(self, size: int, settings: Settings) -> str | None:
        """Say why a run with these settings cannot take examples of this size, if it cannot."""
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
        """Say why there are no examples of this size, if there are none."""
        return None

    def part(self, size: int, stream: Stream) -> str:
        """Name the list that holds such examples, if a stored data set has several."""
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
        """Return `count` examples. A larger `count` must give the same ones first.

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
        """Return every example in the stream's section of the corpus, without copying it."""

    @abstractmethod
    def smallest_corpus(self, size: int) -> int:
        """Return the shortest length of a corpus that gives every stream an example."""


class PooledProblem(SizedProblem):
    """A problem whose data set is one list, with examples of many sizes.

    Training takes every size up to `train_data`, and a test takes one size or a range.
    """

    @abstractmethod
    def sizes_for(self, rows: Rows, stream: Stream) -> NDArray[Any]:
        """Return each example's size, or 0 for one that this stream may not use."""

    def part(self, size: int, stream: Stream) -> str:
        return ONLY_LIST

    def check(self, settings: Settings) -> None:
        super().check(settings)
        reason = f"{settings.problem} trains on every size up to train_data"
        if settings.train_mix:
            raise SettingError("train_mix", f"is not needed, since {reason}. Remove it.")
        if settings.val_data and settings.val_data <= settings.train_data:
            raise SettingError("val_data", f"is {settings.val_data}, but {reason}. Raise it.")


def part_by_split(size: int, stream: Stream) -> str:
    """Name the list of a data set that has a training list and a test list for each size."""
    return f"{'train' if stream in ('train', 'validation') else 'test'}-{size}"


def _refuse_fresh_from_a_list(settings: Settings) -> None:
    if settings.fresh_examples and settings.data_source != GENERATED:
        cause = f'is true, but the data set "{settings.data_source}" is a fixed list.'
        raise SettingError("fresh_examples", f"{cause} Use false.")
