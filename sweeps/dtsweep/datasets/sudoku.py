"""Importing Sudoku in its published forms: text, tables, SATNet's tensors and HRM's arrays."""

import itertools
import pickle
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows
from dtcore.problems.sudoku import CELLS, ROW_BYTES, BoardUse
from dtsweep.datasets import sudoku_boards
from dtsweep.datasets.compressed import as_text, decompressed
from dtsweep.datasets.file_kinds import TAKES, first_lines, has_suffix, refuse_other_sudoku
from dtsweep.datasets.sudoku_tables import is_table, record_lines
from dtsweep.datasets.trm_layout import ARRAYS, arrays_in
from dtsweep.text.errors import UserError

BOARDS_AT_ONCE = 4096
TENSORS = ("features.pt", "labels.pt")
USES = {
    "train": BoardUse.TRAINING,
    "valid": BoardUse.TRAINING,
    "val": BoardUse.TRAINING,
    "test": BoardUse.TESTS,
}
"""What boards are used for, by the name of their file or folder within the imported folder."""
_DIGITS = re.compile(r"[0-9.]{30,}")
_ROUNDED = re.compile(r"\d[eE]\+\d\d\b")
_SOLVED = re.compile(r"(?<!\d)[1-9]{81}(?!\d)")


class Imported(NamedTuple):
    rows: Rows
    skipped: int
    copies: int


class _Batch(NamedTuple):
    places: list[str]
    pairs: NDArray[Any]
    """The puzzles and their solutions, as `[boards, 2, 81]`."""


_Reader = Callable[[Path], Iterator[_Batch | str]]
"""A reader yields batches of boards, and a message for each entry that is not a board."""


def holds_sudoku(path: Path) -> bool:
    """Detect Sudoku. A text needs a line with two boards, but a table may have damaged ones."""
    if path.is_dir() or path.name in (*TENSORS, *ARRAYS):
        return any(read is not _lines or holds_sudoku(file) for file, read, _ in _sources(path))
    if is_table(path):
        return True  # Nothing else is read from these, and reading it says what is wrong.
    lines = first_lines(path)
    if has_suffix(path, ".csv", ".tsv"):
        return any(_DIGITS.search(line) or len(_ROUNDED.findall(line)) == 2 for line in lines)
    return any(len(_DIGITS.findall(line)) == 2 and _SOLVED.search(line) for line in lines)


def read_sudoku(path: Path, *, skip_bad_rows: bool = False) -> Imported:
    packed = bytearray()
    skipped = 0

    def refuse(message: str) -> None:
        nonlocal skipped
        if not skip_bad_rows:
            raise UserError(f"{message}. Nothing was imported. Fix it, or pass --skip-bad-rows.")
        skipped += 1

    for source, read, use in _sources(path):
        for batch in read(source):
            if isinstance(batch, str):
                refuse(batch)
                continue
            places, pairs = batch
            puzzles, solutions = pairs.clip(0, 9).astype(np.uint8).transpose(1, 0, 2)
            faults = sudoku_boards.faults(puzzles, solutions)
            not_digits = ((pairs < 0) | (pairs > 9) | (pairs % 1 != 0)).any(axis=(1, 2))
            faults |= dict.fromkeys(not_digits.nonzero()[0].tolist(), "a cell is no digit or blank")
            for index in sorted(faults):
                refuse(f"{places[index]}: {faults[index]}")
            valid = np.delete(np.arange(len(puzzles)), list(faults))
            packed += sudoku_boards.as_rows(puzzles[valid], solutions[valid], use).tobytes()
    if not packed:
        raise UserError(f"{path} holds no Sudoku: no entry has a puzzle and its solution. {TAKES}")
    rows = np.frombuffer(packed, dtype=np.uint8).reshape(-1, ROW_BYTES)
    return Imported(rows, skipped, sudoku_boards.mark_copies(rows))


def _sources(path: Path) -> list[tuple[Path, _Reader, BoardUse]]:
    """List the files or folders to read, each with its reader and the use of its boards."""
    folder = path.parent if path.name in (*TENSORS, *ARRAYS) else path
    for names, read in ((TENSORS, _tensors), (ARRAYS, _arrays)):
        if any((folder / name).exists() for name in names):
            if missing := [name for name in names if not (folder / name).exists()]:
                raise UserError(f"{folder} lacks {missing[0]}. Nothing was imported.")
            return [(folder, read, BoardUse.ANY)]
    if not path.is_dir():
        return [(path, _lines, BoardUse.ANY)]
    sources = []
    for child in sorted(path.iterdir()):
        if use := USES.get(child.name.lower().partition(".")[0]):
            sources += [(source, read, use) for source, read, _ in _sources(child)]
    is_split = len({use for *_, use in sources}) > 1
    return [(source, read, use if is_split else BoardUse.ANY) for source, read, use in sources]


def _lines(path: Path) -> Iterator[_Batch | str]:
    if is_table(path):
        lines = record_lines(path)
        first = list(itertools.islice(lines, BOARDS_AT_ONCE))
        refuse_other_sudoku(path, first)
        yield from _boards_in(itertools.chain(first, lines), f"{path}, record ")
        return
    refuse_other_sudoku(path, first_lines(path))
    with path.open("rb") as file, decompressed(file, path) as content:
        yield from _boards_in(as_text(content), f"{path}:")


def _boards_in(all_lines: Iterable[str], place: str) -> Iterator[_Batch | str]:
    """Find two boards among each line's fields, whatever the delimiter is."""
    numbered = enumerate(all_lines, start=1)
    headers = set()
    past_header = False
    while lines := list(itertools.islice(numbered, BOARDS_AT_ONCE)):
        places, texts = list[str](), list[str]()
        for number, line in lines:
            boards = [board.replace(".", "0") for board in _DIGITS.findall(line)]
            if len(boards) == 2 and len(boards[0]) == len(boards[1]) == CELLS:
                swapped = boards[0].count("0") < boards[1].count("0")
                texts += reversed(boards) if swapped else boards
                places.append(f"{place}{number}")
                past_header = True
            elif not (boards or past_header or _ROUNDED.search(line)):
                headers.add(line.strip())
            elif re.search(r"\w", line) and line.strip("\ufeff \n") not in headers:
                yield _as_batch(places, texts)  # Faults are reported in the order of lines.
                yield f"{place}{number}: {_line_fault(line, boards)}"
                places, texts = [], []
        yield _as_batch(places, texts)


def _as_batch(places: list[str], texts: list[str]) -> _Batch:
    digits = np.frombuffer("".join(texts).encode(), dtype=np.uint8) - ord("0")
    return _Batch(places, digits.reshape(-1, 2, CELLS))


def _line_fault(line: str, boards: list[str]) -> str:
    if _ROUNDED.search(line):
        return "a board was rounded, as a spreadsheet does to what it takes for a number"
    if len(boards) != 2:
        return "this is not a puzzle and its solution, of 81 digits each"
    length = next(len(board) for board in boards if len(board) != CELLS)
    lost_zeros = len(boards[0]) < CELLS and boards[0][0] != "0"
    hint = ", as if its leading zeros were lost" if lost_zeros else ""
    return f"a board has {length} cells and not 81{hint}"


def _tensors(folder: Path) -> Iterator[_Batch]:
    """Read two tensors of `[boards, 9, 9, 9]`, which are one-hot along the last axis."""
    import torch

    try:
        pair = [torch.load(folder / name, "cpu", weights_only=True) for name in TENSORS]
    except (RuntimeError, EOFError, OSError, IndexError, pickle.UnpicklingError):
        raise UserError(f"{folder} has a .pt file that is damaged, or is not a tensor.") from None
    shapes = {tuple(getattr(tensor, "shape", ())) for tensor in pair}
    if len(shapes) > 1 or shapes.pop()[1:] != (9, 9, 9):
        raise UserError(f"{folder}: {' and '.join(TENSORS)} must both be [boards, 9, 9, 9].")
    hot = torch.stack(pair, dim=1).flatten(2, 3) > 0.5
    digits = torch.where(hot.sum(dim=3) > 1, -1, (hot * torch.arange(1, 10)).sum(dim=3))
    yield _Batch([f"{folder}, board {index}" for index in range(len(hot))], digits.numpy())


def _arrays(folder: Path) -> Iterator[_Batch]:
    """Read two arrays of `[boards, 81]`, in which 1 is added to every digit."""
    shape = arrays_in(folder)[0].shape
    if shape[1:] != (CELLS,):
        raise UserError(f"{folder} has arrays of {shape}. Sudoku's are [boards, 81].")
    for start in range(0, shape[0], BOARDS_AT_ONCE):
        arrays = arrays_in(folder)  # Mapped anew for each slice, to free the pages.
        pairs = np.stack([array[start : start + BOARDS_AT_ONCE] for array in arrays], axis=1)
        places = [f"{folder}, row {start + index}" for index in range(len(pairs))]
        yield _Batch(places, pairs.astype(np.float32) - 1)
