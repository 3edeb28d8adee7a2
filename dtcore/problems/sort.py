"""Read some values, the last with a flag. Then name their indices in ascending order.

A row is the bytes of `size` float32 values, with infinity for none.
"""

import numpy as np

from dtcore.problems.base import Encoded, GeneratedProblem, Rows, Tensor
from dtcore.problems.sequences import SequenceProblem, graves_defaults, up_to

FEWEST_VALUES, MOST_VALUES = 2, 15


class Sort(SequenceProblem, GeneratedProblem):
    name = "sort"
    channels = 2
    classes = MOST_VALUES
    difficulty_name = "Values"
    defaults = graves_defaults(train_data=MOST_VALUES, width=512, batch_size=16)

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        draws = stream.random_raw((count, 1 + 2 * size))
        radius, angle = np.split((draws[:, 1:] + 0.5) / 2**64, 2, axis=1)
        normal = np.sqrt(-2 * np.log(radius)) * np.cos(2 * np.pi * angle)  # Box-Muller.
        values = np.where(up_to(draws[:, 0], size, FEWEST_VALUES), normal, np.inf)
        return values.astype("<f4").view(np.uint8)

    def encode(self, rows: Rows) -> Encoded:
        values = rows.view("<f4")
        given = np.isfinite(values)
        batch, size = values.shape
        lengths = given.sum(axis=1, keepdims=True)
        inputs = np.zeros((batch, self.channels, 2 * size), dtype=np.float32)
        inputs[:, 0, :size] = np.where(given, values, 0)
        inputs[:, 1] = np.arange(2 * size) == lengths - 1
        targets = np.zeros((batch, 2 * size), dtype=np.uint8)
        order = values.argsort(axis=1, kind="stable") * given
        np.put_along_axis(targets, lengths + np.arange(size), order, axis=1)
        return inputs, targets[:, :, None]

    def present(self, inputs: Tensor) -> Tensor:
        return _token_numbers(inputs) <= 2 * self.difficulties(inputs)

    def answered(self, inputs: Tensor) -> Tensor:
        return self.present(inputs) & (_token_numbers(inputs) > self.difficulties(inputs))

    def difficulties(self, inputs: Tensor) -> Tensor:
        return (inputs[:, 1].argmax(dim=1, keepdim=True) + 1).expand(-1, inputs.shape[2])

    def refuse_size(self, size: int) -> str | None:
        if not FEWEST_VALUES <= size <= MOST_VALUES:
            return f"the net sorts from {FEWEST_VALUES} to {MOST_VALUES} values."
        return None

    def describe(self, size: int) -> str:
        return f"up to {size} values"

    def positions(self, size: int) -> int:
        return 2 * size


def _token_numbers(inputs: Tensor) -> Tensor:
    """Return 1, 2, 3 and so on, for each token."""
    return inputs.new_ones(inputs.shape[2]).cumsum(0)
