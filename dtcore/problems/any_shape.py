"""Rows for examples whose inputs and targets may have any shape, and be whole or real numbers.

A row is a string of 4-byte words. For its inputs and then its targets it has: 1 for float32 or 0
for int32, the number of axes, each axis's length, and the numbers.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Encoded, Rows


def pack_rows(inputs: NDArray[Any], targets: NDArray[Any]) -> Rows:
    words = []
    for array in (inputs, targets):
        is_real = array.dtype.kind == "f"
        header = np.array([is_real, array.ndim - 1, *array.shape[1:]], dtype="<i4")
        numbers = array.astype("<f4" if is_real else "<i4").reshape(len(array), -1)
        words += [np.tile(header, (len(array), 1)), numbers.view("<i4")]
    return np.ascontiguousarray(np.concatenate(words, axis=1)).view(np.uint8)


def unpack_rows(rows: Rows) -> Encoded:
    words = np.ascontiguousarray(rows).view("<i4")
    arrays = []
    for _ in range(2):
        is_real, axes = words[0, :2].tolist()
        shape = words[0, 2 : 2 + axes].tolist()
        _, numbers, words = np.split(words, [2 + axes, 2 + axes + math.prod(shape)], axis=1)
        arrays.append(numbers.copy().view("<f4" if is_real else "<i4").reshape(-1, *shape))
    return arrays[0], arrays[1]
