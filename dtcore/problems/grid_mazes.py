"""The shortest path between two cells among random walls, as in Maze-Hard (Wang et al. 2025).

A row is a `[size, size]` grid. There are nearly always several shortest paths, and the label is the
one that `labelled_path` gives.
"""

import copy
from types import MappingProxyType

import numpy as np

from dtcore.problems.base import (
    Encoded,
    GeneratedProblem,
    Picture,
    Problem,
    Rows,
    Tensor,
    part_by_split,
)
from dtcore.problems.grid_paths import Cells, as_cells, as_mask, labelled_path, one_of, rings
from dtcore.problems.mazes import COLOURS, END, OPEN, PATH, START, WALL, is_a_line

CHANNELS = np.array([[0, 0, 0], [1, 0, 0], [1, 0, 0], [1, 1, 0], [1, 0, 1]], dtype=np.float32)
"""Whether a cell is free, the start or the goal. A wall is all zeros, as a net's padding is."""
WALL_SHARE, MOST_TRIES = 0.37, 150
"""A maze is the one of many random grids that has the longest path. At 30x30, these numbers give
about the walls and the paths of Maze-Hard."""


class GridMazes(GeneratedProblem):
    """The defaults come from no paper, and suit a CPU."""

    name = "grid_mazes"
    channels, dimensions = 3, 2
    takes_any_shortest = False
    part = staticmethod(part_by_split)
    defaults = MappingProxyType(
        {
            "train_data": 12,
            "train_examples": 10_000,
            "width": 32,
            "max_iters": 16,
            "alpha": 0.5,
            "label_smoothing": 0.1,
            "optimizer": "muon",
            "lr": 0.006,
            "weight_decay": 0.3,
            "clip": 1.0,
            "scheduler": "cosine",
            "lr_milestones": (),
            "warmup_epochs": 0,
            "warmup_updates": 100,
            "batch_size": 8,
            "epochs": 12,
        }
    )

    def generate(self, size: int, count: int, stream: np.random.BitGenerator) -> Rows:
        grids = np.full((count, size, size), WALL, dtype=np.uint8)
        tries = min(size * size // 6, MOST_TRIES)
        for grid in grids:
            _, free, start, goal = max(_far_ends(size, stream) for _ in range(tries))
            path = labelled_path(start, goal, free, size) or 0
            for cells, kind in ((free, OPEN), (path, PATH), (start, START), (goal, END)):
                grid[as_mask(cells, size)] = kind
        return grids

    def encode(self, rows: Rows) -> Encoded:
        return CHANNELS.take(rows, axis=0).transpose(0, 3, 1, 2), (rows >= PATH).astype(np.uint8)

    def scored(self, inputs: Tensor) -> Tensor:
        return inputs[:, 0] > 0

    def wrong_positions(self, predicted: Tensor, inputs: Tensor, targets: Tensor) -> Tensor:
        wrong = predicted != targets
        if self.takes_any_shortest:
            marked, ends = predicted.bool(), inputs[:, 1:].amax(dim=1) > 0
            as_long = marked.sum(dim=(1, 2)) == targets.sum(dim=(1, 2))
            wrong &= ~(as_long & is_a_line(marked, ends))[:, None, None]
        return wrong

    def scores_each_bit(self) -> bool:
        return not self.takes_any_shortest and self._scores_bits_like(GridMazes)

    def picture(self, row: Rows) -> Picture:
        return Picture((255 * COLOURS[row]).astype(np.uint8))

    def describe(self, size: int) -> str:
        return f"{size}x{size} grid mazes"

    def positions(self, size: int) -> int:
        return size * size

    def refuse_size(self, size: int) -> str | None:
        return "a maze's size is at least 3." if size < 3 else None


def taking_any_shortest(problem: Problem) -> Problem:
    """Return the problem as a test with `paths: shortest` scores it."""
    if not isinstance(problem, GridMazes):
        raise ValueError("`paths` is only for grid_mazes.")
    problem = copy.copy(problem)
    problem.takes_any_shortest = True
    return problem


def _far_ends(size: int, stream: np.random.BitGenerator) -> tuple[int, Cells, Cells, Cells]:
    """Draw walls and two cells far apart. Return their distance, the free cells, and the two."""
    while True:
        draws = stream.random_raw(size * size + 5)
        free = as_cells(draws[5:].reshape(size, size) >= np.uint64(WALL_SHARE * 2**64))
        first, start_ring, start_cell, goal_ring, goal_cell = draws[:5].tolist()
        if not free or len(around := rings(one_of(free, first), free, size)) == 1:
            continue
        start = one_of(around[_an_outer_ring(around, start_ring)], start_cell)
        around = rings(start, free, size)
        distance = _an_outer_ring(around, goal_ring)
        return distance, free, start, one_of(around[distance], goal_cell)


def _an_outer_ring(around: list[Cells], draw: int) -> int:
    """Pick among the farthest tenth of the rings, so that an end is not always a dead end."""
    return len(around) - 1 - draw % (len(around) // 10 + 1)
