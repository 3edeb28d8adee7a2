"""The path between two rooms of a maze.

A row is a `[size, size]` grid of squares, with rooms at even coordinates and doors or walls between
them. Each square is drawn as 2x2 pixels. With `loops` there may be several shortest paths: a row
marks one of them, and any is right.
"""

from collections import deque
from functools import lru_cache
from itertools import pairwise, product
from types import MappingProxyType
from typing import Annotated, Any

import numpy as np

from dtcore.config.declaration import About
from dtcore.problems.base import Encoded, GeneratedProblem, Rows, Tensor, part_by_split

WALL, OPEN, PATH, START, END = range(5)
COLOURS = np.array([[0, 0, 0], [1, 1, 1], [1, 1, 1], [0, 1, 0], [1, 0, 0]], dtype=np.float32)
BORDER = 3
LOOPS = About("The chance that a wall between a maze's rooms is opened.", ge=0, le=1, added=True)


class Mazes(GeneratedProblem):
    name = "mazes"
    channels = 3
    dimensions = 2
    part = staticmethod(part_by_split)
    defaults = MappingProxyType(
        {
            "train_data": 9,
            "train_examples": 50_000,
            "width": 128,
            "alpha": 0.01,
            "epochs": 50,
            "lr_milestones": (100,),
            "batch_size": 50,
            "lr_throttle": True,
        }
    )

    def __init__(self, loops: Annotated[float, LOOPS] = 0.0) -> None:
        self.loops = loops

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        grids = np.full((count, size, size), WALL, dtype=np.uint8)
        for grid in grids:
            _carve(grid, stream.random_raw((size // 2 + 1) ** 2 + 1).tolist())
            if self.loops:
                _open_walls(grid, stream.random_raw(grid.shape) / 2**64 < self.loops)
        return grids

    def encode(self, rows: Rows) -> Encoded:
        pixels = rows.repeat(2, axis=1).repeat(2, axis=2)
        pixels = np.pad(pixels, ((0, 0), (BORDER, BORDER), (BORDER, BORDER)))
        return COLOURS.take(pixels, axis=0).transpose(0, 3, 1, 2), (pixels >= PATH).astype(np.uint8)

    def scored(self, inputs: Tensor) -> Tensor:
        return inputs.amax(dim=1) > 0

    def wrong_positions(self, predicted: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        wrong = predicted != targets
        if self.loops:
            wrong &= ~_is_a_shortest_path(predicted.bool(), inputs, targets)[:, None, None]
        return wrong

    def scores_each_bit(self) -> bool:
        return not self.loops and self._scores_bits_like(Mazes)

    def describe(self, size: int) -> str:
        return f"{size}x{size} mazes"

    def positions(self, size: int) -> int:
        return (2 * size + 2 * BORDER) ** 2

    def refuse_size(self, size: int) -> str | None:
        if size < 3 or size % 2 == 0:
            return f"a maze's size is odd and at least 3. Did you mean {max(3, size + 1)}?"
        return None


def _carve(grid: Rows, draws: list[int]) -> None:
    """Carve a maze by random depth-first search, with two draws for the ends and one a door."""
    rooms, neighbours = _rooms(len(grid))
    first = draws.pop() % len(rooms)
    second = (first + 1 + draws.pop() % (len(rooms) - 1)) % len(rooms)
    start, end = rooms[first], rooms[second]

    squares, trail = grid.reshape(-1).data, [start]
    squares[start] = OPEN
    while draws:
        here = trail[-1]
        choices = [room for room in neighbours[here] if squares[room] == WALL]
        if not choices:
            trail.pop()
            continue
        room = choices[draws.pop() % len(choices)]
        squares[room] = squares[(here + room) // 2] = OPEN
        trail.append(room)
        if room == end:  # In a tree, the trail to a room is the only path to it.
            for before, after in pairwise(trail):
                squares[after] = squares[(before + after) // 2] = PATH
    squares[start], squares[end] = START, END


@lru_cache(maxsize=4)
def _rooms(size: int) -> tuple[list[int], dict[int, list[int]]]:
    """Return each room's index in the flattened grid, and the indices of its neighbours."""
    even = range(0, size, 2)
    neighbours = {
        y * size + x: [
            row * size + column
            for row, column in ((y - 2, x), (y + 2, x), (y, x - 2), (y, x + 2))
            if row in even and column in even
        ]
        for y, x in product(even, even)
    }
    return list(neighbours), neighbours


def _open_walls(grid: Rows, to_open: Any) -> None:
    """Open the masked walls that lie between two rooms, and mark a path that is now shortest."""
    between_rooms = np.indices(grid.shape).sum(axis=0) % 2 == 1
    grid[(grid == PATH) | (to_open & between_rooms & (grid == WALL))] = OPEN
    start, end = (tuple(np.argwhere(grid == mark)[0].tolist()) for mark in (START, END))
    unvisited = set(map(tuple, np.argwhere(grid != WALL).tolist())) - {start}
    came_from, queue = {}, deque([start])
    while end not in came_from:
        y, x = square = queue.popleft()
        for near in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
            if near in unvisited:
                unvisited.remove(near)
                came_from[near] = square
                queue.append(near)
    while (end := came_from[end]) != start:
        grid[end] = PATH


def _is_a_shortest_path(marked: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
    squares = _squares(marked)
    as_pixels = squares.repeat_interleave(2, dim=1).repeat_interleave(2, dim=2)
    whole_squares = _padded(as_pixels, BORDER) == marked
    off_walls = (~squares | _squares(inputs.amax(dim=1) > 0)).all(dim=(1, 2))
    as_long = marked.sum(dim=(1, 2)) == targets.sum(dim=(1, 2))
    return as_long & whole_squares.all(dim=(1, 2)) & off_walls & is_a_line(squares, _ends(inputs))


def is_a_line(marked: Tensor, ends: Tensor) -> Tensor:
    """Return whether the ends have one marked neighbour, and the other marked squares two.

    They are then a path and perhaps some rings. If they are only as many as a shortest path has,
    there is no room for a ring.
    """
    return (_neighbours(marked) + ends == 2).where(marked, ~ends).all(dim=(1, 2))


def fills_dead_ends(logits: Tensor, targets: Tensor, inputs: Tensor) -> Tensor:
    """A metric: whether the answer is what is left of a maze when every dead end is filled in."""
    scored, ends = inputs.amax(dim=1) > 0, _ends(inputs)
    left = _squares(scored)
    while (dead := left & ~ends & (_neighbours(left) < 2)).any():
        left = left & ~dead
    return (_squares((logits[:, 1] > logits[:, 0]) & scored) == left).all(dim=(1, 2))


def _squares(pixels: Tensor) -> Tensor:
    return pixels[:, BORDER:-BORDER:2, BORDER:-BORDER:2]


def _ends(inputs: Tensor) -> Tensor:
    return _squares(inputs[:, 0] != inputs[:, 1])


def _neighbours(squares: Tensor) -> Tensor:
    around = _padded(squares.byte(), 1)
    return around[:, :-2, 1:-1] + around[:, 2:, 1:-1] + around[:, 1:-1, :-2] + around[:, 1:-1, 2:]


def _padded(images: Tensor, border: int) -> Tensor:
    padded = images.new_zeros(len(images), *(side + 2 * border for side in images.shape[1:]))
    padded[:, border:-border, border:-border] = images
    return padded
