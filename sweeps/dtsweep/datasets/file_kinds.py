"""Telling what a file holds from its first lines, and saying so if it cannot be imported."""

import re
from pathlib import Path

import filetype

from dtsweep.datasets.compressed import as_text, decompressed
from dtsweep.text.errors import UserError

HEAD_CHARACTERS = 2**14
TAKES = (
    "dtsweep takes Lichess puzzles, 9x9 Sudoku boards with their solutions, Maze-Hard, a folder of "
    "arrays, and the layouts of TRM and easy-to-hard. To import a file's bytes as text, add "
    "`--problem text`."
)
_POSITION = re.compile(r"(\w+/){7}\w+ [wb]\b")
_CHESS_HEADINGS = re.compile(r"\b(fen|moves|rating)\b", re.IGNORECASE)
_BOARD = re.compile(r"(?<![\w.])[0-9.]{16,}(?![\w.])")


def first_lines(path: Path) -> list[str]:
    with path.open("rb") as file, decompressed(file, path) as content:
        return as_text(content).read(HEAD_CHARACTERS).splitlines()


def has_suffix(path: Path, *suffixes: str) -> bool:
    """Look at all of a name's suffixes, since the last may be that of a compression."""
    return any(suffix.lower() in suffixes for suffix in path.suffixes)


def holds_puzzles(path: Path) -> bool:
    lines = first_lines(path)
    has_header = any(len(_CHESS_HEADINGS.findall(line)) > 1 for line in lines[:10])
    return any(map(_POSITION.search, lines)) or (has_header and has_suffix(path, ".csv", ".tsv"))


def refuse_other_sudoku(path: Path, lines: list[str]) -> None:
    """Raise an error if all the boards in these lines lack solutions, or are of another size."""
    by_line = [[len(board) for board in _BOARD.findall(line)] for line in lines[:-1] or lines]
    kinds = {tuple(lengths) for lengths in by_line if lengths}
    if kinds == {(81,)}:
        cause = f"{path} has Sudoku puzzles, but no solutions."
        raise UserError(f"{cause} Give each puzzle its solution, in another column.")
    for side in (4, 6, 8):
        if kinds == {(side * side, side * side)}:
            cause = f"{path} has boards of {side}x{side}, and only 9x9 Sudoku is taken."
            raise UserError(f"{cause} Save them as a folder of arrays, which takes any size.")


def unknown_file(path: Path) -> UserError:
    lines = [line for line in first_lines(path) if line.strip()]
    if not lines:
        found = "is empty"
    elif any("\0" in line for line in lines):
        kind = filetype.guess_extension(path)
        found = f"is a {kind} file of binary data" if kind else "holds binary data"
    else:
        found = f"holds lines such as {lines[0].strip()[:60]!r}"
    return UserError(f"{path} {found}, so nothing was imported. {TAKES}")
