"""The path between two rooms of a maze.

A row is a `[size, size]` grid of cells, with rooms at even coordinates and doors or walls between
them. Each cell is drawn as 2x2 pixels.
"""

from types import MappingProxyType

import numpy as np

from dtcore.lazy import Tensor
from dtcore.problems.base import Difficulty, Encoded, GeneratedProblem, Rows, Stream

WALL, OPEN, PATH, START, END = range(5)
COLOURS = np.array([[0, 0, 0], [1, 1, 1], [1, 1, 1], [0, 1, 0], [1, 0, 0]], dtype=np.float32)
BORDER = 3

Room = tuple[int, int]


class Mazes(GeneratedProblem):
    name = "mazes"
    channels = 3
    dimensions = 2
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

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        rooms = [(y, x) for y in range(0, size, 2) for x in range(0, size, 2)]
        grids = np.full((count, size, size), WALL, dtype=np.uint8)
        for grid in grids:
            _carve(grid, rooms, stream.random_raw(len(rooms) + 1).tolist())
        return grids

    def encode(self, rows: Rows) -> Encoded:
        pixels = rows.repeat(2, axis=1).repeat(2, axis=2)
        pixels = np.pad(pixels, ((0, 0), (BORDER, BORDER), (BORDER, BORDER)))
        return COLOURS[pixels].transpose(0, 3, 1, 2), (pixels >= PATH).astype(np.uint8)

    def scored(self, inputs: Tensor) -> Tensor:
        return inputs.amax(dim=1) > 0

    def describe(self, data: Difficulty) -> str:
        return f"{data}x{data} mazes"

    def positions(self, data: Difficulty) -> int:
        assert isinstance(data, int)
        return (2 * data + 2 * BORDER) ** 2

    def part(self, size: Difficulty, stream: Stream) -> str:
        return f"{'train' if stream in ('train', 'validation') else 'test'}-{size}"

    def refuse_size(self, size: int) -> str | None:
        if size < 3 or size % 2 == 0:
            return f"a maze's size is odd and at least 3. Did you mean {max(3, size + 1)}?"
        return None


def _carve(grid: Rows, rooms: list[Room], draws: list[int]) -> None:
    """Randomised depth-first search. It uses two draws for the ends, then one for each door."""
    first = draws.pop() % len(rooms)
    second = (first + 1 + draws.pop() % (len(rooms) - 1)) % len(rooms)
    start, end = rooms[first], rooms[second]

    unvisited = set(rooms) - {start}
    trail = [start]
    while unvisited:
        y, x = trail[-1]
        choices = [r for r in ((y - 2, x), (y + 2, x), (y, x - 2), (y, x + 2)) if r in unvisited]
        if not choices:
            trail.pop()
            continue
        room = choices[draws.pop() % len(choices)]
        unvisited.remove(room)
        grid[room] = grid[(y + room[0]) // 2, (x + room[1]) // 2] = OPEN
        trail.append(room)
        if room == end:  # In a tree, the trail to a room is the only path to it.
            path = np.array(trail)
            grid[*path.T] = grid[*((path[1:] + path[:-1]) // 2).T] = PATH
    grid[start], grid[end] = START, END
