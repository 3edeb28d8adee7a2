"""One example, and a net's answer to it as the iterations pass. It is packed to be stored."""

import base64
import math
import zlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows

MOST_FRAMES = 100


def filmed_iterations(last: int) -> set[int]:
    return set(np.linspace(1, last, min(last, MOST_FRAMES)).round().astype(int).tolist())


@dataclass(frozen=True, kw_only=True)
class Film:
    iterations: tuple[int, ...]
    row_shape: tuple[int, ...]
    packed_row: str
    packed_answers: str

    @classmethod
    def of(cls, row: Rows, answers: dict[int, NDArray[np.bool_]]) -> "Film":
        frames = np.packbits([answer.ravel() for answer in answers.values()], axis=1)
        return cls(
            iterations=tuple(answers),
            row_shape=row.shape,
            packed_row=_pack(row),
            packed_answers=_pack(frames),
        )

    def row(self) -> Rows:
        return _unpack(self.packed_row).reshape(self.row_shape)

    def answers(self, shape: tuple[int, ...]) -> Rows:
        """`[frames, *shape]`."""
        frames = _unpack(self.packed_answers).reshape(len(self.iterations), -1)
        return np.unpackbits(frames, axis=1, count=math.prod(shape)).reshape(-1, *shape)


def _pack(array: Rows) -> str:
    return base64.b64encode(zlib.compress(array.tobytes())).decode()


def _unpack(text: str) -> Rows:
    return np.frombuffer(zlib.decompress(base64.b64decode(text)), dtype=np.uint8)
