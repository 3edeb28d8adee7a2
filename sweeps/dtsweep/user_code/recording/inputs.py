"""Naming and hashing the inputs of a user's code: files, further code and environment variables."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from dtcore.plugins.syntax import fingerprint_of_file

MISSING, CHANGING = "missing", "changing"


@dataclass
class Accesses:
    """What some code read and wrote. Names are absolute paths, or `$NAME` for a variable."""

    read: dict[str, str] = field(default_factory=dict)
    """The hash that each input had when it was read."""
    written: dict[str, Path] = field(default_factory=dict)
    """Each file that the code wrote, with the user's module that wrote it."""

    def add(self, other: "Accesses") -> None:
        self.read = joined(self.read, other.read)
        self.written |= other.written


def joined(one: dict[str, str], other: dict[str, str]) -> dict[str, str]:
    """Merge two dicts of hashes. An input with two different hashes becomes `CHANGING`."""
    return one | {name: h if one.get(name, h) == h else CHANGING for name, h in other.items()}


def is_variable(name: str) -> bool:
    return name.startswith("$")


def short_name(name: str) -> str:
    """Return the input's name in a run's id, which has no paths."""
    return name if is_variable(name) else Path(name).name


def relative_name(folder: Path, name: str) -> str:
    """Return the input's name in a footprint, which lets the code and its store be moved."""
    return name if is_variable(name) else f"./{os.path.relpath(name, folder)}"


def absolute_name(folder: Path, stored: str) -> str:
    return stored if is_variable(stored) else os.path.normpath(folder / stored)


def hash_of(name: str) -> str:
    """Hash the input's present content. In Python code, comments and layout do not count."""
    if is_variable(name):
        value = os.environb.get(os.fsencode(name[1:]))
        return MISSING if value is None else hashlib.sha256(value).hexdigest()[:16]
    with suppress(OSError, ValueError):
        if (file := Path(name)).is_file():
            status = file.stat()
            return _hash_of_file(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return MISSING


@lru_cache(maxsize=1024)
def _hash_of_file(file: Path, *status: int) -> str:
    if file.suffix == ".py":
        with suppress(SyntaxError, ValueError):
            return fingerprint_of_file(file.read_bytes())
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]
