"""Importing Maze-Hard (Wang et al. 2025), from its CSV files or from TRM's folders."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows
from dtcore.problems.grid_paths import as_cells, labelled_path, rings
from dtcore.problems.mazes import END, OPEN, PATH, START, WALL
from dtsweep.datasets import trm_layout
from dtsweep.datasets.compressed import as_text, decompressed
from dtsweep.datasets.file_kinds import first_lines
from dtsweep.store.catalog import Content
from dtsweep.text.errors import UserError

CHARACTERS = "# SGo"
"""TRM's arrays number these from 1."""
KINDS = np.array([WALL, OPEN, START, END, PATH], dtype=np.uint8)
_BOARD = re.compile(r"(?<![^,;\t\"])(?=[# o]*[SG][# o]*[SG])[# SGo]{9,}(?![^,;\t\"\r\n])")
_PIECE_OF_BOARD = re.compile(r"[# SGo]{9}")
_EMPTY_ROW = ',;" \t\r\n'
_NUMBERS = {ord(character): number for number, character in enumerate(CHARACTERS, start=1)}


class Imported(NamedTuple):
    contents: list[Content]
    skipped: int
    other_ties: int
    """How many labels are a shortest path, but not the one that Maze-Hard's rule gives."""


def holds_grid_mazes(path: Path) -> bool:
    return any(any(map(_BOARD.search, first_lines(file))) for file in _text_files(path))


def read_grid_mazes(path: Path, *, skip_bad_rows: bool) -> Imported:
    folders = trm_layout.folders_in(path)
    by_part: dict[str, list[Rows]] = defaultdict(list)
    skipped = other_ties = 0
    for source in folders or _text_files(path):
        split = trm_layout.split_of(source)
        for place, boards in _in_arrays(source) if folders else _in_lines(source):
            try:
                maze, follows_rule = _checked(boards)
            except ValueError as fault:
                if not skip_bad_rows:
                    way_out = "Nothing was imported. Fix it, or pass --skip-bad-rows."
                    raise UserError(f"{place}: {fault}. {way_out}") from None
                skipped += 1
                continue
            by_part[f"{split}-{len(maze)}"].append(maze)
            other_ties += not follows_rule
    if not by_part:
        raise UserError(f"{path} holds no maze with its path, so nothing was imported.")
    contents = [Content("grid_mazes", np.stack(rows), part) for part, rows in by_part.items()]
    return Imported(contents, skipped, other_ties)


def _text_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [] if path.suffix == ".pt" else [path]
    files = (file for file in sorted(path.iterdir()) if file.is_file())
    return [file for file in files if file.name.lower().partition(".")[0] in trm_layout.SPLITS]


def _in_arrays(folder: Path) -> Iterator[tuple[str, list[NDArray[Any]]]]:
    for row, boards in enumerate(zip(*trm_layout.arrays_in(folder), strict=True)):
        yield f"{folder}, row {row}", list(boards)


def _in_lines(path: Path) -> Iterator[tuple[str, list[NDArray[Any]]]]:
    """Find the boards among each line's fields, whatever the delimiter is."""
    with path.open("rb") as file, decompressed(file, path) as content:
        lines = enumerate(as_text(content), start=1)
        filled = ((number, line) for number, line in lines if line.strip(_EMPTY_ROW))
        for index, (number, line) in enumerate(filled):
            is_header = index == 0 and not _PIECE_OF_BOARD.search(line)
            if not is_header:
                texts = (board.translate(_NUMBERS).encode() for board in _BOARD.findall(line))
                yield f"{path}:{number}", [np.frombuffer(text, np.uint8) for text in texts]


def _checked(boards: list[NDArray[Any]]) -> tuple[Rows, bool]:
    """Return a maze's row, and whether it follows the rule for ties. Raise on a fault."""
    if len(boards) != 2:
        raise ValueError(f'this is not a maze and its answer, written in "{CHARACTERS}"')
    side = math.isqrt(len(boards[0]))
    if {len(board) for board in boards} != {side * side}:
        lengths = " and ".join(str(len(board)) for board in boards)
        raise ValueError(f"its boards have {lengths} cells, and must be the same square")
    if not np.isin(boards, range(1, 6)).all():
        raise ValueError("a cell is none of wall, free, start, goal and path")
    question, answer = sorted(
        KINDS[np.array(boards, dtype=int) - 1].reshape(2, side, side),
        key=lambda board: (board == PATH).sum(),
    )
    if (question != np.where(answer == PATH, OPEN, answer)).any():
        raise ValueError("its answer is for another maze")
    start, goal, path = (as_cells(answer == kind) for kind in (START, END, PATH))
    if (start.bit_count(), goal.bit_count()) != (1, 1):
        raise ValueError("it needs one start and one goal")
    shortest = labelled_path(start, goal, as_cells(answer != WALL), side)
    is_joined = rings(start, path | goal, side)[-1] == goal
    if shortest is None or not is_joined or path.bit_count() != shortest.bit_count():
        raise ValueError("its answer is not a shortest path")
    return answer, path == shortest
