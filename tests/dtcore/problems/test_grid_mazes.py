import numpy as np
import pytest
import torch
from scipy.sparse.csgraph import shortest_path

from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.problems.grid_mazes import taking_any_shortest
from dtcore.problems.mazes import END, PATH, START, WALL

STEPS = [(1, 0), (0, -1), (0, 1), (-1, 0)]
"""Down, left, right and up."""


def walk(maze, steps):
    """Return a shortest path's inner cells, by scipy's distances and steps in this order."""
    cells = np.argwhere(maze != WALL)
    adjacent = abs(cells[:, None] - cells).sum(axis=2) == 1
    start, goal = (tuple(np.argwhere(maze == end)[0]) for end in (START, END))
    places = list(map(tuple, cells))
    distance = dict(zip(places, shortest_path(adjacent, indices=places.index(goal)), strict=True))
    path, here = np.zeros(maze.shape, bool), start
    while distance[here] > 1:
        near = [(here[0] + down, here[1] + across) for down, across in steps]
        here = next(cell for cell in near if distance.get(cell) == distance[here] - 1)
        path[here] = True
    return path


@pytest.mark.parametrize("size", [3, 8, 13, 30])
def test_a_label_is_the_walk_that_prefers_down_left_right_and_up(size):
    mazes = generate("grid_mazes", size, 12).rows
    for maze in mazes:
        assert [(maze == end).sum() for end in (START, END)] == [1, 1]
        np.testing.assert_array_equal(maze == PATH, walk(maze, STEPS))
    np.testing.assert_array_equal(generate("grid_mazes", size, 3).rows, mazes[:3])


def test_mazes_of_30x30_have_about_the_walls_and_the_paths_of_maze_hard():
    mazes = generate("grid_mazes", 30, 40).rows
    assert (mazes == WALL).mean() == pytest.approx(0.372, abs=0.015)
    assert np.median((mazes == PATH).sum(axis=(1, 2))) == pytest.approx(111, abs=8)


def test_another_shortest_path_is_right_only_under_paths_shortest():
    examples = generate("grid_mazes", 14, 20)
    exact, lenient = examples.problem, taking_any_shortest(examples.problem)
    inputs, targets = tensors(examples, torch.device("cpu"))
    other = torch.tensor(np.array([walk(m, STEPS[::-1]) | (m > PATH) for m in examples.rows]))

    def solved(problem, answer):
        return (~problem.wrong_positions(answer, inputs, targets).any(dim=(1, 2))).sum()

    assert (solved(exact, other) < 5, solved(lenient, other)) == (True, 20)
    moved = other.clone()  # As many cells, but one lies off the path.
    for answer, maze in zip(moved, examples.rows, strict=True):
        answer[tuple(np.argwhere(~answer.numpy() & (maze != WALL))[0])] = True
        answer[tuple(np.argwhere(answer.numpy() & (maze == PATH))[3])] = False
    assert solved(lenient, moved) <= 1
    assert solved(lenient, other | targets.bool()) == solved(exact, other)
