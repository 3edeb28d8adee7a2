"""Reading and writing the file layout of the easy-to-hard data sets (Schwarzschild et al. 2021).

What is read is encoded again and compared with the files, so that no example changes unnoticed.
"""

import re
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from dtcore.problems import PROBLEMS, mazes
from dtcore.problems.base import Encoded, Rows
from dtsweep.store.catalog import Content
from dtsweep.text.errors import UserError

Array = NDArray[Any]
SUMS, CHESS = "prefix_sums_data", "chess_data"
MAZES = re.compile(r"maze_data_(train|test)_(\d+)")
PIECES = np.arange(1, 13, dtype=np.uint8)[:, None]
CHUNK_NUMBERS = 2**23


def read_layout(root: Path) -> list[Content]:
    """Read every data set in a folder and in its direct subfolders."""
    contents = []
    for folder in (root.resolve(), *sorted(root.glob("*/"))):
        if maze_name := MAZES.fullmatch(folder.name):
            contents.append(_read_mazes(folder, maze_name[1], int(maze_name[2])))
        elif (folder / "who_moves.pth").exists() or folder.name == CHESS:
            contents.append(_read_chess(folder))
        else:
            files = sorted(folder.glob("*_data.pth"), key=lambda file: (len(file.name), file.name))
            contents += [_read_sums(f) for f in files if f.name.partition("_")[0].isdecimal()]
    if not contents:
        raise UserError(
            f"{root} is not in the easy-to-hard layout: it has no folder {SUMS}, {CHESS} or "
            "maze_data_test_9 and the like."
        )
    return contents


def write_layout(content: Content, root: Path) -> None:
    writers = {"prefix_sums": _write_sums, "mazes": _write_mazes, "chess": _write_chess}
    writers[content.problem](content, root)


def _read_sums(file: Path) -> Content:
    bits = _load(file)
    targets = _load(file.with_name(file.name.replace("_data", "_targets")))
    size = file.name.partition("_")[0]
    _check_shapes(file, (bits, targets), [(int(size),)] * 2)

    def examples(chunk: slice) -> tuple[Array, Array]:
        return bits[chunk, None] - 0.5, targets[chunk]

    rows = _decoded(file, "prefix_sums", bits, examples, lambda inputs, _: inputs[:, 0] > 0)
    return Content("prefix_sums", rows, size)


def _read_mazes(folder: Path, split: str, size: int) -> Content:
    inputs, solutions = _load(folder / "inputs.npy"), _load(folder / "solutions.npy")
    side = 2 * (size + mazes.BORDER)
    _check_shapes(folder, (inputs, solutions), [(3, side, side), (side, side)])

    def decode(images: Array, paths: Array) -> Array:
        cells = slice(mazes.BORDER, -mazes.BORDER, 2)
        red, green = images[:, 0, cells, cells] > 0, images[:, 1, cells, cells] > 0
        kinds = [green & ~red, red & ~green, paths[:, cells, cells] > 0, red]
        return np.select(kinds, [mazes.START, mazes.END, mazes.PATH, mazes.OPEN], mazes.WALL)

    rows = _decoded(
        folder, "mazes", inputs, lambda chunk: (inputs[chunk], solutions[chunk]), decode
    )
    return Content("mazes", rows, f"{split}-{size}")


def _read_chess(folder: Path) -> Content:
    boards, targets = _load(folder / "data.pth"), _load(folder / "targets.pth")
    black = _load(folder / "who_moves.pth").reshape(-1) == 1
    _check_shapes(folder, (boards, targets, black), [(12, 8, 8), (8, 8), ()])
    # Files differ in whether the targets' ranks are flipped, so try both ways.
    moves = next((way for way in (targets[:, ::-1], targets) if _moves_fit(way, boards)), None)
    if moves is None:
        raise UserError(
            f"{folder / 'targets.pth'} does not fit data.pth, with its ranks flipped or not: each "
            "move must have a piece of the mover's on one of its two squares. Nothing was imported."
        )

    def decode(planes: Array, move: Array) -> Array:
        squares = (planes.reshape(-1, 12, 64) * PIECES).max(axis=1)
        movers = (squares >= 1) & (squares <= 6)
        marked = move.reshape(-1, 64) > 0
        ends = [(marked & side).argmax(axis=1) for side in (movers, ~movers)]
        return np.column_stack([squares, *ends, np.zeros(len(squares))])

    def seen_by_mover(chunk: slice) -> tuple[Array, Array]:
        return _flip_ranks(boards[chunk], black[chunk]), _flip_ranks(moves[chunk], black[chunk])

    rows = _decoded(folder, "chess", boards, seen_by_mover, decode)
    rows[:, -1] = black
    ratings = folder / "rating.pth"
    columns = {"ratings": _load(ratings).reshape(-1).astype(np.int16)} if ratings.exists() else {}
    return Content("chess", rows, columns=columns)


def _moves_fit(moves: Array, boards: Array) -> bool:
    """Return whether every move marks exactly one square with a piece of the mover's."""
    marked = (moves[chunk] * boards[chunk, :6].any(axis=1) for chunk in _chunks(boards))
    return all((squares.sum(axis=(1, 2)) == 1).all() for squares in marked)


def _write_sums(content: Content, root: Path) -> None:
    targets = PROBLEMS[content.problem].encode(content.rows)[1]
    for name, array in (("data", content.rows), ("targets", targets)):
        _save(array.astype(np.float32), root / SUMS / f"{content.part}_{name}.pth")


def _write_mazes(content: Content, root: Path) -> None:
    for name, array in zip(("inputs", "solutions"), _encoded(content, root), strict=True):
        _save(array, root / f"maze_data_{content.part.replace('-', '_')}" / f"{name}.npy")


def _write_chess(content: Content, root: Path) -> None:
    """Write what the official loader expects: it flips every target's ranks, but no board's."""
    black = content.rows[:, -1] == 1
    boards, targets = _encoded(content, root)
    for chunk in _chunks(boards):
        boards[chunk] = _flip_ranks(boards[chunk], black[chunk])
        targets[chunk] = _flip_ranks(targets[chunk], ~black[chunk])
    files = {"data": boards, "targets": targets, "who_moves": black[:, None].astype(np.int64)}
    if "ratings" in content.columns:
        files["rating"] = content.columns["ratings"].astype(np.int64)
    for name, array in files.items():
        _save(array, root / CHESS / f"{name}.pth")


def _flip_ranks(boards: Array, which: Array) -> Array:
    return np.where(which.reshape(-1, *[1] * (boards.ndim - 1)), boards[..., ::-1, :], boards)


def _chunks(array: Array) -> Iterator[slice]:
    size = max(1, CHUNK_NUMBERS // array[0].size)
    return (slice(start, start + size) for start in range(0, len(array), size))


def _decoded(
    place: Path,
    problem: str,
    inputs: Array,
    examples: Callable[[slice], tuple[Array, Array]],
    decode: Callable[[Array, Array], Array],
) -> Rows:
    """Decode a file's examples to rows, and check that the rows encode to the same arrays."""
    decoded = []
    for chunk in _chunks(inputs):
        in_file = examples(chunk)
        decoded.append(rows := decode(*in_file).astype(np.uint8))
        for ours, theirs in zip(PROBLEMS[problem].encode(rows), in_file, strict=True):
            wrong = np.flatnonzero((ours != theirs).reshape(len(rows), -1).any(axis=1))
            if len(wrong):
                cause = f"example {chunk.start + wrong[0]:,} (from 0) is not valid for {problem}"
                raise UserError(f"{place}: {cause}. Nothing was imported.")
    return np.concatenate(decoded)


def _encoded(content: Content, scratch: Path) -> tuple[Array, Array]:
    """Encode into temporary files, since inputs and targets are up to 50 times the rows' size."""
    encode, rows = PROBLEMS[content.problem].encode, content.rows
    first: Encoded = encode(rows[:1])
    with tempfile.TemporaryFile(dir=scratch) as one, tempfile.TemporaryFile(dir=scratch) as other:
        inputs = np.memmap(one, np.float32, "w+", shape=(len(rows), *first[0].shape[1:]))
        targets = np.memmap(other, np.int64, "w+", shape=(len(rows), *first[1].shape[1:]))
    for chunk in _chunks(inputs):
        inputs[chunk], targets[chunk] = encode(rows[chunk])
    return inputs, targets


def _check_shapes(place: Path, arrays: tuple[Array, ...], shapes: list[tuple[int, ...]]) -> None:
    count = len(np.atleast_1d(arrays[0]))
    actual = [array.shape for array in arrays]
    needed = [(count, *shape) for shape in shapes]
    if actual != needed or not count:
        raise UserError(f"{place} has the shapes {actual}, and not {needed}. Nothing was imported.")


def _load(file: Path) -> Array:
    if not file.exists():
        raise UserError(f"{file} is missing. Nothing was imported.")
    try:
        if file.suffix == ".npy":
            return np.asarray(np.load(file, mmap_mode="r"))
        mapped = zipfile.is_zipfile(file)
        return np.asarray(torch.load(file, "cpu", weights_only=True, mmap=mapped).numpy())
    except Exception as error:  # A truncated file raises almost anything from within torch.
        raise UserError(f"{file} is damaged, or not one array. Nothing was imported.") from error


def _save(array: Array, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if file.suffix == ".npy":
        np.save(file, array)
    else:
        torch.save(torch.from_numpy(array), file)
