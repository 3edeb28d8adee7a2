"""Importing a text file."""

from pathlib import Path

import numpy as np

from dtcore.problems.base import Rows
from dtsweep.datasets.compressed import decompressed
from dtsweep.text.errors import UserError


def read_text(path: Path) -> Rows:
    with path.open("rb") as file, decompressed(file, path) as content:
        if not (text := content.read()):
            raise UserError(f"{path} is empty. Nothing was imported.")
    return np.frombuffer(text, dtype=np.uint8)
