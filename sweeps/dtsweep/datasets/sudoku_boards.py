"""Checking Sudoku boards and packing them as rows, with a digest that no symmetry changes.

Boards are `[count, 81]`, with the digits 1 to 9, and 0 for a blank.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows
from dtcore.problems.sudoku import BLANKS_AT, CELLS, DIGEST_AT, GIVEN, ROW_BYTES, USE_AT, BoardUse

Boards = NDArray[np.uint8]
Colours = NDArray[np.uint64]
ROUNDS = 4
_UNITS = {"row": (2, 3), "column": (0, 1), "box": (1, 3)}
"""The axes of `[band, row, stack, column]` along which each unit lies."""


def faults(puzzles: Boards, solutions: Boards) -> dict[int, str]:
    """Return the first fault of each board that breaks the rules, by the board's index."""
    bits = np.uint16(1) << np.ascontiguousarray(solutions.T).reshape(3, 3, 3, 3, -1)
    checks: dict[str, Any] = {"the solution has a blank": (solutions == 0).any(axis=1)}
    for unit, axes in _UNITS.items():
        whole = np.bitwise_or.reduce(bits, axis=axes) == 0b1111111110
        checks[f"the solution has a digit twice in one {unit}"] = ~whole.all(axis=(0, 1))
    differs = (puzzles > 0) & (puzzles != solutions)
    checks["the puzzle has a digit that the solution lacks"] = differs.any(axis=1)
    checks["the puzzle has no blank"] = puzzles.all(axis=1)
    return {int(i): cause for cause, bad in reversed(checks.items()) for i in np.flatnonzero(bad)}


def as_rows(puzzles: Boards, solutions: Boards, use: BoardUse) -> Rows:
    rows = np.empty((len(puzzles), ROW_BYTES), dtype=np.uint8)
    rows[:, :CELLS] = solutions - 1 + GIVEN * (puzzles > 0)
    rows[:, BLANKS_AT], rows[:, USE_AT] = (puzzles == 0).sum(axis=1), use
    rows[:, DIGEST_AT:] = digests(puzzles).astype("<u8")[:, None].view(np.uint8)
    return rows


def mark_copies(rows: Rows) -> int:
    """Take a puzzle's later copies out of training, or validation would get them. Count them."""
    trained = (rows[:, USE_AT] & BoardUse.TRAINING.value).nonzero()[0]
    firsts = np.unique(rows[trained, DIGEST_AT:].view("<u8")[:, 0], return_index=True)[1]
    rows[np.delete(trained, firsts), USE_AT] &= BoardUse.TESTS.value
    return len(trained) - len(firsts)


def digests(puzzles: Boards) -> Colours:
    """Hash each puzzle. Stored data sets are compared by these hashes, so they must never change.

    This is colour refinement. In each round, a cell's colour becomes a hash of the colours in its
    lines, its box and the cells with its digit. Sums ignore order, and rows are treated as columns
    are, so no symmetry matters. Different puzzles almost never end with the same colours.
    """
    digits, count = np.ascontiguousarray(puzzles.T).reshape(3, 3, 3, 3, -1), len(puzzles)
    places = digits * np.intp(count) + np.arange(count)  # In a table of digits by boards.
    colours = _mixed((digits > 0).astype(np.uint64))
    for _ in range(ROUNDS):
        by_digit = np.zeros(10 * count, dtype=np.uint64)
        np.add.at(by_digit, places.ravel(), colours.ravel())
        box = _mixed(colours.sum(axis=_UNITS["box"], keepdims=True))
        lines = _of_lines(colours, 3, 2, 1) + _of_lines(colours, 1, 0, 3)
        colours = _mixed(colours + lines + 3 * box + 5 * _mixed(by_digit)[places])
    return np.asarray(colours.sum(axis=(0, 1, 2, 3)))


def _of_lines(colours: Colours, *axes: int) -> Colours:
    """Hash each cell's three cells in a line, its whole line, and its band or its stack."""
    total = np.zeros(1, dtype=np.uint64)
    for axis in axes:
        colours = _mixed(colours.sum(axis=axis, keepdims=True))
        total = _mixed(total + colours)
    return total


def _mixed(values: Colours) -> Colours:
    mixed = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    return mixed
