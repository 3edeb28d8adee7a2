"""What a problem must say about itself.

Examples are kept as compact rows of bytes and encoded a batch at a time. Problems use only the
methods of the tensors that they are handed, so that planning a sweep never imports torch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings

if TYPE_CHECKING:
    from torch import Tensor

Rows = NDArray[np.uint8]
Encoded = tuple[NDArray[np.float32], NDArray[np.uint8]]
Window = tuple[int, int]
Difficulty = int | Window
Stream = Literal["train", "validation", "search", "test"]


class Picture(NamedTuple):
    colours: NDArray[np.uint8]
    """`[height, width, 3]`."""
    glyphs: Sequence[str] = ()
    """A character for each position, or none at all."""
    upwards: bool = False
    """Whether the first row is at the bottom."""


class Problem(ABC):
    """A task whose answer is a class at each position.

    Unless it is a `SequenceProblem`, the whole input is one token.
    """

    name: ClassVar[str]
    channels: int
    dimensions: int
    classes: int = 2
    defaults: ClassVar[Mapping[str, Any]] = {}
    rows_are_bits: ClassVar[bool] = False
    """Whether a row is a bit string of which any bit can be flipped."""
    takes_input_bits: ClassVar[bool] = False
    """Whether a setting, and not `channels`, says how wide the input is."""
    scores_each_token: ClassVar[bool] = False
    """For a language model: accuracy is the share of right tokens, and their bits are measured."""

    @abstractmethod
    def encode(self, rows: Rows) -> Encoded:
        """Inputs `[batch, channels, *positions]` and targets `[batch, *positions]`."""

    @abstractmethod
    def describe(self, data: Difficulty) -> str:
        """A difficulty in words, such as "512 bits"."""

    @abstractmethod
    def positions(self, data: Difficulty) -> int:
        """How many positions an input has at this difficulty."""

    def scored(self, inputs: Tensor) -> Tensor | None:
        """Which positions count, or None when all do."""
        return None

    def predict(self, logits: Tensor, inputs: Tensor) -> Tensor:
        """The classes that `logits` give, `[batch, *positions]`. As in targets, unscored are 0."""
        answer = logits[:, 1] > logits[:, 0] if self.classes == 2 else logits.argmax(dim=1)
        scored = self.scored(inputs)
        return answer if scored is None else answer * scored

    def present(self, inputs: Tensor) -> Tensor:
        """Booleans `[batch, tokens]`, false for the padding after an example's end."""
        return inputs.new_ones(len(inputs), 1).bool()

    def difficulties(self, inputs: Tensor) -> Tensor | None:
        """Each token's difficulty, `[batch, tokens]`, where that varies within a size."""
        return None

    def picture(self, row: Rows) -> Picture:
        """One example's input, for people: in its own colours, or its first channel in grey."""
        inputs = self.encode(row[None])[0][0]
        channels = inputs.reshape(len(inputs), -1, inputs.shape[-1])
        image = channels if len(channels) == 3 else channels[:1].repeat(3, axis=0)
        scaled = (image - image.min()) / (np.ptp(image) or 1)
        return Picture((255 * scaled).astype(np.uint8).transpose(1, 2, 0))

    def input_channels(self, settings: Settings) -> int:
        if self.takes_input_bits:
            return settings.input_bits or settings.train_data
        return self.channels

    def refuse_for(self, size: int, settings: Settings) -> str | None:
        """Why a net of these settings cannot take this size, if it cannot."""
        if self.takes_input_bits and size > (bits := self.input_channels(settings)):
            return f"the net's vector has {bits} entries. Set input_bits to {size} or more."
        side = 1 if settings.recurrent else settings.patch_size
        if side > 1 and self.positions(size) % side**self.dimensions:
            return f"patches of {side} do not tile its input. Use another patch_size."
        return None


class SizedProblem(Problem):
    """A problem whose difficulty is a size, at which it has any number of examples.

    The other kind is a stored list sorted from easy to hard, and its difficulty is a window.
    """

    def refuse_size(self, size: int) -> str | None:
        """Why there are no examples of this size, if there are none."""
        return None


class GeneratedProblem(SizedProblem):
    """Its examples are made from random bits."""

    @abstractmethod
    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        """`count` examples, of which the first do not depend on `count`.

        Use `stream.random_raw` alone: numpy keeps only the raw bits the same across versions.
        """

    def describe(self, data: Difficulty) -> str:
        return f"size {data}"

    def positions(self, data: Difficulty) -> int:
        assert isinstance(data, int)
        return self.encode(self.generate(data, 1, np.random.PCG64(0)))[1].size

    def part(self, size: Difficulty, stream: Stream) -> str:
        """The name of the list that holds such examples, in a stored data set."""
        return str(size)


class CorpusProblem(SizedProblem):
    """Its examples are cut from a stored corpus."""

    @abstractmethod
    def passages(self, corpus: Rows, size: int, stream: Stream) -> Rows:
        """Every example in the stream's own part of the corpus, as a view of it."""

    @abstractmethod
    def smallest_corpus(self, size: int) -> int:
        """The length at which every part has an example."""
