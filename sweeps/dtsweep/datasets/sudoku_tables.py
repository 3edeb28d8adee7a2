"""Sudoku in JSON, JSON Lines and Parquet. Each record is written out as a line of text."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dtsweep.datasets.compressed import as_text, decompressed
from dtsweep.datasets.file_kinds import has_suffix
from dtsweep.text.errors import UserError


def is_table(path: Path) -> bool:
    return has_suffix(path, ".json", ".jsonl", ".ndjson", ".parquet")


def record_lines(path: Path) -> Iterator[str]:
    import pandas as pd  # It is slow to import.

    # Without these, pandas takes a board for a number, and rounds it.
    as_written: dict[str, Any] = {"dtype": False, "convert_dates": False, "convert_axes": False}
    with path.open("rb") as file, decompressed(file, path) as content:
        try:
            if has_suffix(path, ".parquet"):
                table = pd.read_parquet(io.BytesIO(content.read()))
            else:
                text = as_text(content).read().strip()
                # Many files of JSON Lines are named .json.
                by_lines = not has_suffix(path, ".json") or bool(re.match(r"\{.*\}\s*\n", text))
                table = pd.read_json(io.StringIO(text), lines=by_lines, **as_written)
        except ValueError as error:
            cause = f"{path} cannot be read as a table ({error})."
            raise UserError(f"{cause} Write each board as a string, or a list of digits.") from None
    return (" ".join(map(_as_text, record)) for record in table.itertuples(index=False))


def _as_text(value: Any) -> str:
    """Write a list of digits, or of rows of them, as one string. A null is a blank."""
    if isinstance(value, dict):
        return " ".join(map(_as_text, value.values()))
    if isinstance(value, list | np.ndarray):
        return "".join("0" if item is None else _as_text(item) for item in value)
    return f"{value:g}" if isinstance(value, float) else str(value)
