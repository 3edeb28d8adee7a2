"""The three folders that a command uses."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from dtsweep.text.errors import UserError
from dtsweep.text.terminal import short_path


@dataclass(frozen=True)
class Folders:
    """The paths are absolute, because trials run in another directory."""

    results: Path
    reports: Path
    data: Path

    @classmethod
    def at(cls, results: Path, reports: Path, data: Path) -> "Folders":
        """Check the paths: the folders need not exist yet, but no file may be in the way."""
        flags = ("--results", "--reports", "--data")
        return cls(*map(local_folder, (results, reports, data), flags))

    def flags(self) -> str:
        """Return the flags that a printed command needs in order to use these folders."""
        flags = ""
        for name, path in vars(self).items():
            default = Path(os.environ.get(f"DTSWEEP_{name.upper()}") or name)
            if path != default.absolute():
                flags += f" --{name} {shlex.quote(str(short_path(path)))}"
        return flags


def local_folder(given: Path, flag: str) -> Path:
    """Return the absolute path of a folder that exists on this machine, or could be made."""
    if re.match(r"[A-Za-z][\w+.-]+:(/|$)", str(given)) and not given.exists():
        way_out = "Name a local or a mounted folder, and copy it there afterwards."
        raise UserError(f"{flag} {given}: that looks like a URL, which cannot be used. {way_out}")
    try:
        path = given.expanduser().absolute()
    except RuntimeError:
        cause = f"there is no user {given.parts[0][1:]}."
        raise UserError(f"{flag} {given}: {cause} For your own home, start with ~/.") from None
    existing = next(filter(Path.exists, (path, *path.parents)))
    if not existing.is_dir():
        raise UserError(f"{existing} is not a folder. Name another with {flag}.")
    return path
