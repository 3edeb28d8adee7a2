"""Sudoku's encoding and symmetries, and the net that is built on them."""

import numpy as np
import pytest
import torch

from dtcore.build import build_network
from dtcore.data import Selection
from dtcore.problems import settings_for
from dtcore.problems.sudoku import BoardUse, Sudoku, augmented
from dtsweep.datasets import sudoku_boards
from tests.project import sudoku_lines


def rows_of(lines):
    pairs = np.array([[list(map(int, half)) for half in line.split(",")] for line in lines], "u1")
    return sudoku_boards.as_rows(pairs[:, 0], pairs[:, 1], BoardUse.ANY)


def boards_of(cells):
    solutions = cells[:, :81] % 16 + 1
    return solutions * (cells[:, :81] >= 16), solutions


def test_a_board_is_its_digits_and_only_its_blanks_are_scored():
    (line,) = sudoku_lines(1, 50)
    inputs, targets = Sudoku().encode(rows_of([line]))
    puzzle, solution = line.split(",")
    assert "".join(map(Sudoku().symbol, inputs.ravel())) == puzzle.replace("0", " ")
    blank = Sudoku().scored(inputs)
    assert "".join(map(Sudoku().symbol, np.where(blank, targets, inputs).ravel())) == solution
    assert (blank.sum(), targets[~blank].any()) == (50, False)


def test_an_augmented_board_keeps_the_rules_and_every_symmetry_occurs():
    cells = np.repeat(rows_of(sudoku_lines(1, 50))[:, :81], 3000, axis=0)
    puzzles, solutions = boards_of(augmented(cells, np.random.PCG64(0)))
    for board in solutions[:200].reshape(-1, 9, 9):
        boxes = board.reshape(3, 3, 3, 3).swapaxes(1, 2).reshape(9, 9)
        assert all(sorted(unit) == [*range(1, 10)] for unit in (*board, *board.T, *boxes))
    assert len(np.unique(puzzles, axis=0)) == 3000
    assert set((puzzles == 0).sum(axis=1)) == {50}

    cells[:] %= 16
    cells[:, :2] += 16  # Two givens in one row and one box.
    first, second = boards_of(augmented(cells, np.random.PCG64(0)))[0].nonzero()[1].reshape(-1, 2).T
    assert (first // 9 == second // 9).mean() == pytest.approx(0.5, abs=0.04)
    assert len({*first, *second}) == 81


def test_only_training_is_augmented_and_it_repeats():
    rows, problem = rows_of(sudoku_lines(4, 50)), Sudoku(augment=True)
    plain, *others = (
        problem.encode_for(rows, split, key)[0].tolist()
        for split, key in [("test", [0]), ("validation", [1]), *(("train", [n]) for n in (0, 0, 1))]
    )
    assert plain == others[0] != others[1] == others[2] != others[3]


def test_the_digest_is_that_of_every_copy_and_of_no_other_puzzle():
    rows = rows_of(sudoku_lines(500, range(45, 65)))
    digests = sudoku_boards.digests(boards_of(rows)[0])
    copies, _ = boards_of(augmented(rows[:, :81], np.random.PCG64(1)))
    assert (digests == sudoku_boards.digests(copies)).all()
    assert len(set(digests)) == len(rows)
    puzzle = boards_of(rows)[0][:1].repeat(3, axis=0)
    puzzle[1] = puzzle[1].reshape(9, 9)[[0, 1, 3, 2, 4, 5, 6, 7, 8]].ravel()  # Across two bands.
    at = puzzle[2].nonzero()[0][0]
    puzzle[2, at] = puzzle[2, at] % 9 + 1
    assert len(set(sudoku_boards.digests(puzzle))) == 3


def test_the_digest_is_the_one_in_stored_data_sets():
    puzzle = np.zeros((1, 81), dtype=np.uint8)
    puzzle[0, [0, 13, 40, 80]] = 1, 2, 1, 9
    assert sudoku_boards.digests(puzzle).tolist() == [14379712851319251419]


def test_a_range_has_each_size_in_its_share_and_a_search_takes_other_boards():
    rows = rows_of(sudoku_lines(40, [50, 51, 51, 52, 60]))
    test, search = (
        Selection(problem="sudoku", source="x", data=52, least=50, stream=stream, count=20)
        .examples(rows)
        .indices
        for stream in ("test", "search")
    )
    assert np.bincount(rows[test, 81])[50:].tolist() == [5, 10, 5]
    assert not {*test} & {*search}


def test_peers_turns_its_answer_with_the_board():
    network = build_network(settings_for("sudoku", train_examples=10))

    def logits(inputs):
        return network.read(network.advance(*network.start(inputs), 0, 3))

    inputs = torch.from_numpy(Sudoku().encode(rows_of(sudoku_lines(2, 50)))[0]).long()
    names, lines = torch.tensor([3, 1, 4, 0, 5, 8, 2, 6, 7, 9]), [5, 3, 4, 0, 1, 2, 8, 7, 6]
    moved = logits(names[inputs][:, lines].transpose(1, 2))
    torch.testing.assert_close(moved[:, names[:9]].transpose(2, 3), logits(inputs)[:, :, lines])


def test_in_one_iteration_a_given_reaches_its_peers_alone():
    network = build_network(settings_for("sudoku", train_examples=10))
    inputs = torch.full((2, 9, 9), 9)
    inputs[1, 1, 5] = 2
    logits = network.read(network.step(*network.start(inputs), 0))
    expected = torch.zeros(9, 9, dtype=torch.bool)
    expected[1] = expected[:, 5] = expected[:3, 3:6] = True
    assert torch.equal((logits[0] - logits[1]).abs().amax(dim=0) > 1e-5, expected)


def test_either_solution_of_a_board_is_right_and_a_near_miss_is_not():
    solution = sudoku_lines(1, 1)[0].split(",")[1]
    puzzle = solution.replace("1", "0").replace("2", "0")  # The ones and twos can change places.
    problem = Sudoku()
    inputs, targets = (
        torch.from_numpy(a).long() for a in problem.encode(rows_of([f"{puzzle},{solution}"]))
    )
    blank = inputs == 9
    other = (1 - targets) * blank
    one_row_swapped = torch.cat([other[:, :1], targets[:, 1:]], dim=1)
    answers = targets, other, one_row_swapped, 0 * targets
    assert [int(problem.wrong_positions(a, inputs, targets).sum()) for a in answers] == [0, 0, 2, 9]
