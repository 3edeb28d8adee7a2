"""The running sum of a bit string, modulo 2. A row is the string."""

from types import MappingProxyType

import numpy as np

from dtcore.problems.base import Encoded, GeneratedProblem, Rows


class PrefixSums(GeneratedProblem):
    name = "prefix_sums"
    channels = 1
    dimensions = 1
    rows_are_bits = True
    defaults = MappingProxyType(
        {
            "train_data": 32,
            "train_examples": 10_000,
            "width": 400,
            "alpha": 1.0,
            "epochs": 150,
            "lr_milestones": (60, 100),
            "batch_size": 100,
            "clip": 1.0,
        }
    )

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        words = stream.random_raw((count, -(-size // 64))).astype("<u8")
        return np.unpackbits(words.view(np.uint8), axis=1, count=size)

    def encode(self, rows: Rows) -> Encoded:
        return rows[:, None].astype(np.float32) - 0.5, np.bitwise_xor.accumulate(rows, axis=1)

    def describe(self, size: int) -> str:
        return f"{size} bits"

    def positions(self, size: int) -> int:
        return size
