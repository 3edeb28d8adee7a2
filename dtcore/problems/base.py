"""What a problem must say about itself.

Examples are kept as compact rows of bytes and encoded a batch at a time. Problems use only the
methods of the tensors that they are handed, so that planning a sweep never imports torch.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor

Rows = NDArray[np.uint8]
Encoded = tuple[NDArray[np.float32], NDArray[np.uint8]]
Window = tuple[int, int]
Difficulty = int | Window


class Problem(ABC):
    """A task whose answer is one of two classes at every position of the input."""

    name: ClassVar[str]
    channels: ClassVar[int]
    dimensions: ClassVar[int]
    defaults: ClassVar[Mapping[str, Any]]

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
        """The answer that `logits` give, as booleans `[batch, *positions]`."""
        answer = logits[:, 1] > logits[:, 0]
        scored = self.scored(inputs)
        return answer if scored is None else answer & scored


class GeneratedProblem(Problem):
    """A problem whose difficulty is a size, at which it can make any number of examples.

    The other kind is a stored list sorted from easy to hard, and its difficulty is a window.
    """

    @abstractmethod
    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        """`count` examples, of which the first do not depend on `count`.

        Use `stream.random_raw` alone: numpy keeps only the raw bits the same across versions.
        """

    def refuse_size(self, size: int) -> str | None:
        """Why there are no examples of this size, if there are none."""
        return None
