"""Importing a text file, and telling one from a file of chess puzzles."""

import re
from pathlib import Path

import numpy as np

from dtcore.problems.base import Rows
from dtsweep.datasets.compressed import decompressed
from dtsweep.text.errors import UserError

_HEAD_BYTES = 2**14
_PUZZLES = re.compile(rb"(\w+/){7}\w+ [wb]\b|\bFEN\W+Moves\b")


def is_text(path: Path) -> bool:
    """Return False for a table, and for a file that starts with chess positions or binary data."""
    if {".csv", ".tsv"} & {suffix.lower() for suffix in path.suffixes}:
        return False
    head = _read(path, _HEAD_BYTES)
    return b"\0" not in head and not _PUZZLES.search(head)


def read_text(path: Path) -> Rows:
    if not (content := _read(path, -1)):
        raise UserError(f"{path} is empty. Nothing was imported.")
    return np.frombuffer(content, dtype=np.uint8)


def _read(path: Path, count: int) -> bytes:
    with path.open("rb") as file, decompressed(file, path) as content:
        return content.read(count)
