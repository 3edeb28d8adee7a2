"""Sudoku as it is published: lines of text, SATNet's tensors, and HRM's folders of arrays."""

import io
import itertools
import json
import pickle
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows
from dtcore.problems.sudoku import CELLS, ROW_BYTES, Use
from dtsweep.datasets import sudoku_boards
from dtsweep.datasets.compressed import unpacked
from dtsweep.text.errors import UserError

AT_ONCE, _HEAD = 4096, 2**14
TENSORS, ARRAYS = ("features.pt", "labels.pt"), ("all__inputs.npy", "all__labels.npy")
USES = {"train": Use.TRAINING, "valid": Use.TRAINING, "val": Use.TRAINING, "test": Use.TESTS}
"""By the name of a file or a folder within the one that is imported."""
_RUN = re.compile(r"[0-9.]{30,}")
_ROUNDED = re.compile(r"\d[eE]\+\d\d\b")
_SOLVED = re.compile(r"(?<!\d)[1-9]{81}(?!\d)")


class Imported(NamedTuple):
    rows: Rows
    skipped: int
    copies: int


class _Some(NamedTuple):
    places: list[str]
    pairs: NDArray[Any]
    """`[boards, 2, 81]`: the puzzle, and then the solution."""


_Reader = Callable[[Path], Iterator[_Some | str]]
"""It yields boards, or the place and the cause of what is not one."""


def holds_sudoku(path: Path) -> bool:
    """A text does if a line has two boards. A table does even if its boards are damaged."""
    if path.is_dir() or path.name in (*TENSORS, *ARRAYS):
        return any(read is not _lines or holds_sudoku(own) for own, read, _ in _sources(path))
    with path.open("rb") as file, unpacked(file, path) as content:
        lines = _text(content).read(_HEAD).splitlines()
    if {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}:
        return any(_RUN.search(line) or len(_ROUNDED.findall(line)) == 2 for line in lines)
    return any(len(_RUN.findall(line)) == 2 and _SOLVED.search(line) for line in lines)


def read_sudoku(path: Path, *, skip_bad_rows: bool = False) -> Imported:
    packed, skipped = bytearray(), 0

    def refuse(problem: str) -> None:
        nonlocal skipped
        if not skip_bad_rows:
            raise UserError(f"{problem}. Nothing was imported. Mend it, or pass --skip-bad-rows.")
        skipped += 1

    for source, read, use in _sources(path):
        for some in read(source):
            if isinstance(some, str):
                refuse(some)
                continue
            puzzles, solutions = some.pairs.clip(0, 9).astype(np.uint8).transpose(1, 0, 2)
            found = sudoku_boards.faults(puzzles, solutions)
            strange = ((some.pairs < 0) | (some.pairs > 9) | (some.pairs % 1 != 0)).any(axis=(1, 2))
            found |= dict.fromkeys(strange.nonzero()[0].tolist(), "a cell is no digit or blank")
            for at in sorted(found):
                refuse(f"{some.places[at]}: {found[at]}")
            sound = np.delete(np.arange(len(puzzles)), list(found))
            packed += sudoku_boards.as_rows(puzzles[sound], solutions[sound], use).tobytes()
    if not packed:
        raise UserError(f"{path} holds no Sudoku. It needs lines with a puzzle and its solution.")
    rows = np.frombuffer(packed, dtype=np.uint8).reshape(-1, ROW_BYTES)
    return Imported(rows, skipped, sudoku_boards.mark_copies(rows))


def _sources(path: Path) -> list[tuple[Path, _Reader, Use]]:
    folder = path.parent if path.name in (*TENSORS, *ARRAYS) else path
    for names, read in ((TENSORS, _tensors), (ARRAYS, _arrays)):
        if any((folder / name).exists() for name in names):
            if missing := [name for name in names if not (folder / name).exists()]:
                raise UserError(f"{folder} lacks {missing[0]}. Nothing was imported.")
            return [(folder, read, Use.ANY)]
    if not path.is_dir():
        return [(path, _lines, Use.ANY)]
    named = (
        (each, USES.get(each.name.lower().partition(".")[0])) for each in sorted(path.iterdir())
    )
    found = [(*source[:2], use) for each, use in named if use for source in _sources(each)]
    apart = len({use for *_, use in found}) > 1
    return [(own, read, use if apart else Use.ANY) for own, read, use in found]


def _text(content: io.BufferedReader) -> io.TextIOWrapper:
    return io.TextIOWrapper(content, json.detect_encoding(content.peek(4)[:4]), errors="replace")


def _lines(path: Path) -> Iterator[_Some | str]:
    """A line has two boards among any other fields, so the delimiter does not matter."""
    with path.open("rb") as file, unpacked(file, path) as content:
        numbered, headers, begun = enumerate(_text(content), start=1), set(), False
        while lines := list(itertools.islice(numbered, AT_ONCE)):
            places, texts = list[str](), list[str]()
            for number, line in lines:
                runs = [run.replace(".", "0") for run in _RUN.findall(line)]
                if len(runs) == 2 and len(runs[0]) == len(runs[1]) == CELLS:
                    swapped = runs[0].count("0") < runs[1].count("0")
                    texts += reversed(runs) if swapped else runs
                    places.append(f"{path}:{number}")
                    begun = True
                elif not (runs or begun or _ROUNDED.search(line)):
                    headers.add(line.strip())
                elif re.search(r"\w", line) and line.strip("\ufeff \n") not in headers:
                    yield _as_some(places, texts)  # So that the first fault is the one named.
                    yield f"{path}:{number}: {_why_not(line, runs)}"
                    places, texts = [], []
            yield _as_some(places, texts)


def _as_some(places: list[str], texts: list[str]) -> _Some:
    digits = np.frombuffer("".join(texts).encode(), dtype=np.uint8) - ord("0")
    return _Some(places, digits.reshape(-1, 2, CELLS))


def _why_not(line: str, runs: list[str]) -> str:
    if _ROUNDED.search(line):
        return "a board was rounded, as a spreadsheet does to what it takes for a number"
    if len(runs) != 2:
        return "this is not a puzzle and its solution, of 81 digits each"
    length = next(len(run) for run in runs if len(run) != CELLS)
    lost = ", as if its leading zeros were lost" * (len(runs[0]) < CELLS and runs[0][0] != "0")
    return f"a board has {length} cells and not 81{lost}"


def _tensors(folder: Path) -> Iterator[_Some]:
    """Each is `[boards, 9, 9, 9]`, and one-hot along the last axis."""
    import torch

    try:
        pair = [torch.load(folder / name, "cpu", weights_only=True) for name in TENSORS]
    except (RuntimeError, EOFError, OSError, IndexError, pickle.UnpicklingError):
        raise UserError(f"{folder} has a .pt file that is damaged, or is no tensor.") from None
    shapes = {tuple(getattr(each, "shape", ())) for each in pair}
    if len(shapes) > 1 or shapes.pop()[1:] != (9, 9, 9):
        raise UserError(f"{folder}: {' and '.join(TENSORS)} must both be [boards, 9, 9, 9].")
    hot = torch.stack(pair, dim=1).flatten(2, 3) > 0.5
    digits = torch.where(hot.sum(dim=3) > 1, -1, (hot * torch.arange(1, 10)).sum(dim=3))
    yield _Some([f"{folder}, board {at}" for at in range(len(hot))], digits.numpy())


def _arrays(folder: Path) -> Iterator[_Some]:
    """Each is `[boards, 81]`, with 1 added to every digit."""

    def opened() -> list[NDArray[Any]]:  # Anew for each slice, or all of it would stay in memory.
        try:
            return [np.load(folder / name, mmap_mode="r") for name in ARRAYS]
        except (ValueError, EOFError) as error:
            raise UserError(f"{folder} has a .npy file that is damaged ({error}).") from None

    inputs, labels = (each.shape for each in opened())
    if inputs != labels or inputs[1:] != (CELLS,):
        raise UserError(f"{folder} has arrays of {inputs} and {labels}. Sudoku's are [boards, 81].")
    for start in range(0, inputs[0], AT_ONCE):
        pairs = np.stack([each[start : start + AT_ONCE] for each in opened()], axis=1)
        places = [f"{folder}, row {start + at}" for at in range(len(pairs))]
        yield _Some(places, pairs.astype(np.float32) - 1)
