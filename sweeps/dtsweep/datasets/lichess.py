"""Importing Lichess puzzle files, as published or as saved again from a spreadsheet."""

import csv
import io
import itertools
import json
import math
import multiprocessing
import os
import re
import signal
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.problems.base import Rows
from dtcore.problems.chess import ROW_BYTES, puzzle_row
from dtsweep.datasets.compressed import decompressed
from dtsweep.text.errors import UserError

try:
    import chess
except ModuleNotFoundError:
    raise UserError("Importing puzzles needs python-chess: `pip install chess`.") from None

HEADINGS = {"FEN": {"fen"}, "Moves": {"moves"}, "Rating": {"rating", "elo", "puzzlerating"}}
CHUNK_ROWS, MOST_CORES = 5000, 8
_LINES_TO_FIND_THE_TABLE = 50
_FEN = re.compile(r"\s*(\w+/){7}\w+ [wb]\b")
_MOVES = re.compile(r"\s*[a-h][1-8][a-h][1-8]")
_SYMBOLS = "pnbrqkPNBRQK."
_PLACEMENT = re.compile("/".join([f"[{_SYMBOLS}]{{8}}"] * 8))
_EMPTY_SQUARES = str.maketrans({str(run): "." * run for run in range(1, 9)})
_MASKS = [
    str.maketrans(_SYMBOLS, "".join("1" if symbol in kind else "0" for symbol in _SYMBOLS))
    for kind in ("pP", "nN", "bB", "rR", "qQ", "kK", "pnbrqk", "PNBRQK")
]

_Line = tuple[int, list[str]]
_Outcome = tuple[int, tuple[bytes, int] | ValueError]


@dataclass(frozen=True)
class Puzzles:
    """The puzzles of a file, sorted by rating. Equal ratings keep the file's order."""

    rows: Rows
    ratings: NDArray[np.int16]
    skipped: int


class _Layout(NamedTuple):
    delimiter: str
    first_line: int
    columns: tuple[int, ...]
    """The indices of the FEN, the moves and the rating."""


def read_puzzles(file: IO[bytes], path: Path, *, skip_bad_rows: bool = False) -> Puzzles:
    """Read an open file, which `path` names in messages."""
    rows = bytearray()
    ratings = []
    skipped = 0
    with decompressed(file, path, csv.Error) as stream:
        for line, puzzle in _parse_in_parallel(_table(stream, path)):
            if not isinstance(puzzle, ValueError):
                rows += puzzle[0]
                ratings.append(puzzle[1])
            elif skip_bad_rows:
                skipped += 1
            else:
                raise UserError(
                    f"{path}:{line}: {puzzle}. Nothing was imported. "
                    "Fix the row, or pass --skip-bad-rows."
                )
    if not ratings:
        raise UserError(f"{path} holds no puzzles.")
    order = np.argsort(ratings, kind="stable")
    table = np.frombuffer(rows, dtype=np.uint8).reshape(-1, ROW_BYTES)
    return Puzzles(table[order], np.array(ratings, dtype=np.int16)[order], skipped)


def _parse_in_parallel(table: Iterator[_Line]) -> Iterator[_Outcome]:
    """Parse the rows on all cores, in order. A small file is done before any process starts."""
    chunks = iter(lambda: list(itertools.islice(table, CHUNK_ROWS)), [])
    yield from _puzzles(next(chunks, []))
    cores = min(os.cpu_count() or 1, MOST_CORES)
    spawn = multiprocessing.get_context("spawn")
    under_way: deque[Future[list[_Outcome]]] = deque()
    # The workers ignore Ctrl-C, so that only this process handles it.
    with ProcessPoolExecutor(cores, spawn, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        for chunk in chunks:
            under_way.append(pool.submit(_puzzles, chunk))
            if len(under_way) > 2 * cores:
                yield from under_way.popleft().result()
        for future in under_way:
            yield from future.result()


def _puzzles(lines: list[_Line]) -> list[_Outcome]:
    outcomes: list[_Outcome] = []
    for line, cells in lines:
        try:
            outcomes.append((line, _puzzle(*cells)))
        except ValueError as error:
            outcomes.append((line, error))
    return outcomes


def _board(fen: str) -> chess.Board:
    """Do what `chess.Board(fen)` does, but faster. That call takes half of an import's time."""
    placement, _, rest = fen.partition(" ")
    squares = placement.translate(_EMPTY_SQUARES)
    if not _FEN.match(fen) or not _PLACEMENT.fullmatch(squares):
        raise ValueError(fen)
    board = chess.Board(f"8/8/8/8/8/8/8/8 {rest}")
    from_h8 = "".join(rank[::-1] for rank in squares.split("/"))
    masks = [int(from_h8.translate(table), 2) for table in _MASKS]
    board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings = masks[:6]
    board.occupied_co, board.occupied = masks[6:], masks[6] | masks[7]
    return board


def _puzzle(fen: str, moves: str, rating: str) -> tuple[bytes, int]:
    try:
        board = _board(fen)
    except ValueError:
        raise ValueError(f'"{fen}" is not a position in FEN') from None
    try:
        opening, answer = moves.split()[:2]
        played = board.push_uci(opening)
        best = board.parse_uci(answer)
    except ValueError:
        played = best = chess.Move.null()
    if not played or not best:
        raise ValueError(f'"{moves}" does not start with two legal moves in UCI notation')
    position = f"{board.board_fen()} {'w' if board.turn else 'b'}"
    return puzzle_row(position, best.uci()), _rating(rating)


def _rating(text: str) -> int:
    try:
        value = float(re.sub(r"[,\s](?=\d{3})", "", text).replace(",", "."))
    except ValueError:
        value = math.nan
    if not value.is_integer() or not 0 <= value < 10_000:
        raise ValueError(f'the rating "{text}" is not a whole number under 10,000')
    return int(value)


def _table(stream: io.BufferedReader, path: Path) -> Iterator[_Line]:
    """Yield each row's line number, with its FEN, moves and rating."""
    encoding = json.detect_encoding(stream.peek(4)[:4])
    text = io.TextIOWrapper(stream, encoding=encoding, errors="replace", newline="")
    head = list(itertools.islice(text, _LINES_TO_FIND_THE_TABLE))
    delimiter, first_line, columns = _layout(head, path)
    reader = csv.reader(itertools.chain(head[first_line:], text), delimiter=delimiter)
    for cells in reader:
        if "".join(cells).strip():
            fields = [cells[column].strip() if column < len(cells) else "" for column in columns]
            if fields[0].lower() not in HEADINGS["FEN"]:  # Joined files repeat their header.
                yield first_line + reader.line_num, fields


def _layout(head: list[str], path: Path) -> _Layout:
    """Find the header, or else a first row with the moves and the rating after the FEN."""
    for (index, line), delimiter in itertools.product(enumerate(head), ",;\t|"):
        cells = next(csv.reader([line], delimiter=delimiter), [])
        names = [re.sub(r"[\W_]", "", cell).lower() for cell in cells]
        columns = {
            heading: column
            for heading, spellings in HEADINGS.items()
            for column, name in reversed(list(enumerate(names)))
            if name in spellings
        }
        if len(columns) == len(HEADINGS):
            return _Layout(delimiter, index + 1, tuple(columns.values()))
        if len(columns) == 2 or ("FEN" in columns and len(cells) > 1):
            missing = " or ".join(heading for heading in HEADINGS if heading not in columns)
            raise UserError(f"{path}:{index + 1}: the header has no column {missing}. Add it.")
        for column, (fen, moves) in enumerate(itertools.pairwise(cells)):
            if _FEN.match(fen) and _MOVES.match(moves):
                return _Layout(delimiter, index, (column, column + 1, column + 2))
    raise UserError(
        f"{path} is not a Lichess puzzle file: it has no columns FEN, Moves and Rating. "
        "If it is something else, add `--problem text` or `--problem sudoku`."
    )
