"""Mazes with loops, against a search of their cells."""

import numpy as np
import pytest
import torch

from dtcore.data import generate
from dtcore.problems.mazes import END, START, WALL, fills_dead_ends


def paths(grid):
    """Return every path between the ends that visits no cell twice, shortest first."""
    start, end = (tuple(np.argwhere(grid == mark)[0]) for mark in (START, END))
    free = set(map(tuple, np.argwhere(grid != WALL)))
    queue = [[start]]
    for path in queue:  # Breadth first: the list grows as it is read.
        y, x = path[-1]
        near = {(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)} & free - set(path)
        queue += [[*path, cell] for cell in near if path[-1] != end]
    return [frozenset(path) for path in queue if path[-1] == end]


def as_pixels(cells, size):
    marked = torch.zeros(1, 2 * size + 6, 2 * size + 6, dtype=torch.bool)
    for y, x in cells:
        marked[0, 3 + 2 * y : 5 + 2 * y, 3 + 2 * x : 5 + 2 * x] = True
    return marked


def test_just_the_shortest_paths_are_right():
    examples, draws, several = generate("mazes", 7, 40, loops=0.4), np.random.default_rng(0), 0
    for one in examples.batches(1):
        grid, (inputs, targets) = one.rows[one.indices[0]], map(torch.from_numpy, one.encode())
        every, free = paths(grid), [*map(tuple, np.argwhere(grid != WALL))]
        shortest = {path for path in every if len(path) == len(every[0])}
        several += len(shortest) > 1

        def is_right(marked, inputs=inputs, targets=targets):
            return not examples.problem.wrong_positions(marked, inputs, targets).any()

        assert any(as_pixels(path, 7).equal(targets.bool()) for path in shortest)
        moved = [every[0] - {cell} | {free[draws.integers(len(free))]} for cell in every[0]]
        for cells in (*every[:30], *moved, every[0] | every[-1], frozenset()):
            assert is_right(as_pixels(cells, 7)) == (cells in shortest)
        holed, (y, x) = as_pixels(every[0], 7), min(every[0])
        holed[0, 4 + 2 * y, 4 + 2 * x], holed[0, 0, 0] = False, True
        assert not is_right(holed)
    assert several >= 10


@pytest.mark.parametrize("loops", [0, 0.25, 1])
def test_that_share_of_the_walls_between_rooms_is_opened(loops):
    rows = generate("mazes", 9, 100, loops=loops).rows
    assert (rows[:, 1::2, 1::2] == WALL).all()
    opened = (rows != WALL).sum(axis=(1, 2)) - 25 - 24  # A tree of 25 rooms leaves 16 walls.
    assert opened.mean() / 16 == pytest.approx(loops, abs=0.03)
    assert np.array_equal(generate("mazes", 9, 3, loops=loops).rows, rows[:3])


def test_filling_dead_ends_gives_the_path_just_where_there_is_no_loop():
    examples = generate("mazes", 7, 60, loops=0.1)
    inputs, targets = map(torch.from_numpy, examples.encode())
    logits = torch.stack([1.0 - targets, targets], dim=1)
    is_tree = (examples.rows != WALL).sum(axis=(1, 2)) == 16 + 15
    assert fills_dead_ends(logits, targets, inputs).tolist() == is_tree.tolist()
    assert 0 < is_tree.mean() < 1


def test_scattered_parity_uses_every_place_and_no_more_entries():
    examples = generate("parity", 3, 600, scattered=True, input_bits=8, train_data=3)
    (inputs, targets), used = examples.encode(), examples.rows > 0
    assert set(used.sum(axis=1)) == {1, 2, 3}
    assert used.mean(axis=0) == pytest.approx([2 / 8] * 8, abs=0.06)
    assert np.array_equal(targets.ravel(), (inputs == 1).sum(axis=(1, 2)) % 2)
