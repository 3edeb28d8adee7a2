"""Shortest paths on a grid of walls.

A set of cells is one Python integer, with a bit for each cell and an empty bit after each row. So a
step of a breadth-first search is four shifts, at any size.
"""

import numpy as np
from numpy.typing import NDArray

Cells = int


def as_cells(mask: NDArray[np.bool_]) -> Cells:
    padded = np.zeros((len(mask), mask.shape[1] + 1), dtype=bool)
    padded[:, :-1] = mask
    return int.from_bytes(np.packbits(padded, bitorder="little").tobytes(), "little")


def as_mask(cells: Cells, side: int) -> NDArray[np.bool_]:
    count = side * (side + 1)
    packed = np.frombuffer(cells.to_bytes(count // 8 + 1, "little"), dtype=np.uint8)
    bits = np.unpackbits(packed, count=count, bitorder="little")
    return bits.reshape(side, -1)[:, :-1].astype(bool)


def rings(centre: Cells, free: Cells, side: int) -> list[Cells]:
    """Return the free cells at each distance from the centre, beginning with the centre itself."""
    found, ring, unvisited, row = [], centre, free & ~centre, side + 1
    while ring:
        found.append(ring)
        ring = (ring << 1 | ring >> 1 | ring << row | ring >> row) & unvisited
        unvisited ^= ring
    return found


def labelled_path(start: Cells, goal: Cells, free: Cells, side: int) -> Cells | None:
    """Return the cells between the ends, or None if no path joins them.

    Of several shortest paths, this is Maze-Hard's: from the start, each step is the first of down,
    left, right and up that leads nearer to the goal.
    """
    around_goal, row = rings(goal, free, side), side + 1
    distance = next((n for n, ring in enumerate(around_goal) if ring & start), None)
    if distance is None:
        return None
    path, here = 0, start
    for nearer in reversed(around_goal[1:distance]):
        here = next(c for c in (here << row, here >> 1, here << 1, here >> row) if c & nearer)
        path |= here
    return path


def one_of(cells: Cells, draw: int) -> Cells:
    """Pick one cell of a set, with a random number."""
    for _ in range(draw % cells.bit_count()):
        cells &= cells - 1
    return cells & -cells
