"""What the tasks of Graves 2016 (arXiv 1603.08983) share."""

from abc import abstractmethod
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.problems.base import Problem, Rows, Tensor

UPDATES_PER_EPOCH = 1000


def graves_defaults(*, batch_size: int, **changes: Any) -> MappingProxyType[str, Any]:
    """Return the paper's settings. It gives no length of training, so we use 500,000 updates."""
    shared = {
        "fresh_examples": True,
        "train_examples": UPDATES_PER_EPOCH * batch_size,
        "model": "lstm",
        "max_iters": 100,
        "alpha": 0.0,
        "lr": 1e-4,
        "weight_decay": 0.0,
        "scheduler": "constant",
        "lr_milestones": (),
        "warmup_epochs": 0,
        "batch_size": batch_size,
        "epochs": 500,
    }
    return MappingProxyType(shared | changes)


class SequenceProblem(Problem):
    """Inputs are `[batch, channels, tokens]`, and targets `[batch, tokens, outputs]`."""

    dimensions = 1
    outputs: ClassVar[int] = 1
    difficulty_name: ClassVar[str]

    @abstractmethod
    def present(self, inputs: Tensor) -> Tensor: ...

    def input_channels(self, settings: Settings) -> int:
        return self.channels

    def content_of(self, rows: Rows) -> NDArray[Any]:
        """Put tokens first, so that padding comes last and a small example matches at any size."""
        return self.encode(rows)[0].transpose(0, 2, 1)

    def scored(self, inputs: Tensor) -> Tensor:
        return self.answered(inputs)[:, :, None].expand(-1, -1, self.outputs)

    def answered(self, inputs: Tensor) -> Tensor:
        """Return a mask of the tokens that have a target, `[batch, tokens]`."""
        return self.present(inputs)


def up_to(draws: NDArray[np.uint64], length: int, least: int = 1) -> NDArray[np.bool_]:
    """Turn each draw into a mask `[length]` whose first `least` to `length` entries are true."""
    counts = least + draws % np.uint64(length - least + 1)
    return np.arange(length) < counts[..., None]


def one_hot(symbols: Rows, kinds: int, slots: int) -> NDArray[np.float32]:
    """Encode symbols `[batch, tokens, n]` as `[batch, slots * kinds, tokens]`. 0 is no symbol."""
    batch, tokens, used = symbols.shape
    hot = np.zeros((batch, tokens, slots, kinds), dtype=np.float32)
    hot[:, :, :used] = symbols[..., None] == np.arange(1, kinds + 1)
    return hot.reshape(batch, tokens, -1).transpose(0, 2, 1)
