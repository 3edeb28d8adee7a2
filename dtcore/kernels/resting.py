"""Iterating a net only where its state still moves, and counting its wrong positions as it goes.

Most of a long test changes nothing: a string is solved from one end, and a maze's dead ends fill in
one after another. So every layer keeps its output, and convolves a tile again only after a tile
that it reads has moved. One that is at rest wakes as soon as a neighbour moves.
"""

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from dtcore.kernels import fast_paths
from dtcore.kernels.c_compiler import library
from dtcore.kernels.chain import Link, laid_out, side_by_side

TOLERANCE = 2**-19
"""A tile has moved if a number in it changed by more than this share of the tile's largest.

That is 16 units in its last place. Rounding alone keeps changing a state by a few of those. A
channel whose own sum has only small terms is rounded less, so it is measured against those terms.
"""
MOST_LAYERS = 9
"""In an iteration. Each keeps its output, so a deeper net would take too much memory."""
_MAPS, _NET = struct.Struct("4P"), struct.Struct("10P3ld")
"""The end of the C structure `Layer`, and the whole of `Net`."""


@cache
def _routine(dimensions: int) -> Any:
    built = library("resting.c", DIMENSIONS=dimensions)
    if isinstance(built, str):
        raise OSError(f"resting.c could not be built: {built}.")
    built.iterate.restype = ctypes.c_long
    return built.iterate


class Resting:
    """A batch on its way through a net that answers 0 or 1 at each position."""

    def __init__(
        self, step: Sequence[Link], head: Sequence[Link], state: Tensor, context: Any, cost: Tensor
    ) -> None:
        """`cost` is what a 1 adds to the wrong positions, with the head's shape for one class."""
        links, first = [*step, *head], step[0].kernel
        size = batch, height, width = len(state), *state.shape[2:]
        images = side_by_side(state, [link.kernel.outputs for link in links])
        images[len(step) - 1].copy_(state)
        context = laid_out(context, first.outputs, state) if step[0].adds == "context" else None
        tiles = _tiles(batch, height, width, first.dimensions)
        moved = np.zeros((len(links) + 2, len(flat := tiles.reshape(-1, 3))), np.uint8)

        def source(number: int) -> int:
            return (number or len(step)) - 1

        layers, gains = b"", [link.kernel.gains() for link in links]
        for number, (kernel, adds, relu) in enumerate(links):
            added, added_moved = context.data_ptr() if adds == "context" else 0, 0
            if adds == "residual":
                skipped = source(number - 1)
                added, added_moved = images[skipped].data_ptr(), _at(moved[skipped])
            image, out = images[source(number)].data_ptr(), images[number].data_ptr()
            layers += kernel.job(image, added, out, relu, size)
            maps = _at(moved[source(number)]), added_moved, _at(moved[number])
            layers += _MAPS.pack(*maps, gains[number].data_ptr())

        by_position = cost.permute(0, 2, 3, 1).to(torch.int8).contiguous().numpy()
        answer, room = np.zeros(by_position.shape, bool), (np.empty_like(flat) for _ in range(2))
        self.logits, self.answer = images[-1], torch.from_numpy(answer).permute(0, 3, 1, 2)
        """The head's output, and where it says 1. Each iteration writes over both."""
        self.state = images[len(step) - 1]
        self.wrong = np.zeros(batch, np.int64)
        """For each example, the sum of `cost` over the answer."""
        self.convolved = 0
        """The tiles that it has worked on, summed over the layers and the iterations."""
        arrays = (np.frombuffer(layers, np.uint8), flat, *room, *moved[-2:], by_position, answer)
        convolve = ctypes.cast(first.routine, ctypes.c_void_p).value
        tolerance = -np.inf if "rest" in fast_paths.switched_off else TOLERANCE
        addresses = map(_at, (*arrays, self.wrong))
        self._net = _NET.pack(
            convolve, *addresses, len(links), len(flat), tiles.shape[2], tolerance
        )
        self._iterate, self._in_use = (
            _routine(first.dimensions),
            (arrays, images, context, links, gains),
        )

    def step(self) -> bool:
        """Take an iteration, and return whether anything was left to move."""
        if (tiles := self._iterate(self._net, not self.convolved)) < 0:
            raise MemoryError
        self.convolved += tiles
        return bool(tiles)


def _tiles(batch: int, height: int, width: int, dimensions: int) -> NDArray[np.int64]:
    """The `Tile` at each place of a map, `[batch, rows, columns, 3]`, with spare ones all round."""
    tops = np.arange(-4, height + 4, 4) if dimensions == 2 else [0]
    example, top, left = np.meshgrid(range(batch), tops, range(-4, width + 4, 4), indexing="ij")
    inside = (top >= 0) & (top < height) & (left >= 0) & (left < width)
    return np.stack([top, left, np.where(inside, (example * height + top) * width + left, -1)], -1)


def _at(array: Any) -> int:
    return int(array.ctypes.data)
