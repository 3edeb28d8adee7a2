"""Chess puzzles and Sudoku boards to time nets on, so that a benchmark needs no download."""

from pathlib import Path

import numpy as np

from dtcore.problems.base import ONLY_LIST, Rows
from dtcore.problems.sudoku import CELLS, GIVEN, BoardUse, augmented
from dtsweep.store.catalog import Catalog, Content

NAME, COUNT, BLANKS = "made_up", 2000, 50


def chess_rows(count: int) -> Rows:
    """Return boards with a random piece on every third square."""
    draws = np.random.default_rng(0)
    boards = draws.integers(1, 13, (count, 64)) * (draws.random((count, 64)) < 1 / 3)
    return np.hstack([boards, np.tile([12, 28, 0], (count, 1))]).astype(np.uint8)


def sudoku_cells(count: int, blanks: int, draws: np.random.Generator) -> Rows:
    """Return shuffles of one solved board, with `GIVEN` added to all but `blanks` cells."""
    line = np.arange(9, dtype=np.uint8)
    solved = (3 * line[:, None] + line[:, None] // 3 + line).ravel() % 9
    given = draws.permuted(np.tile(np.arange(CELLS) >= blanks, (count, 1)), axis=1)
    return augmented((solved + GIVEN * given).astype(np.uint8), draws.bit_generator)


def sudoku_rows(count: int) -> Rows:
    draws = np.random.default_rng(0)
    cells, facts = sudoku_cells(count, BLANKS, draws), np.tile([BLANKS, BoardUse.ANY], (count, 1))
    return np.hstack([cells, facts, draws.integers(256, size=(count, 8))]).astype(np.uint8)


def store_made_up_data(folder: Path) -> None:
    chess, sudoku = chess_rows(COUNT), sudoku_rows(COUNT)
    Catalog(folder).add(NAME, [Content("chess", chess), Content("sudoku", sudoku, ONLY_LIST)])
