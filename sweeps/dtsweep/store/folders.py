"""The three folders that a command uses."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from dtsweep.text.errors import UserError
from dtsweep.text.terminal import short


@dataclass(frozen=True)
class Folders:
    """Absolute paths, because trials run in another directory."""

    results: Path
    reports: Path
    data: Path

    @classmethod
    def at(cls, results: Path, reports: Path, data: Path) -> "Folders":
        """Check the paths: the folders need not exist yet, but no file may be in the way."""
        return cls(
            *map(local_folder, (results, reports, data), ("--results", "--reports", "--data"))
        )

    def flags(self) -> str:
        """What a printed command must add in order to use these folders."""
        usual = {
            n: Path(os.environ.get(f"DTSWEEP_{n.upper()}") or n).absolute() for n in vars(self)
        }
        changed = {name: path for name, path in vars(self).items() if path != usual[name]}
        return "".join(
            f" --{name} {shlex.quote(str(short(path)))}" for name, path in changed.items()
        )


def local_folder(given: Path, flag: str) -> Path:
    """The absolute path of a folder that exists here, or could."""
    if re.match(r"[A-Za-z][\w+.-]+:(/|$)", str(given)) and not given.exists():
        way_out = "Name a local or a mounted folder, and copy it there afterwards."
        raise UserError(f"{flag} {given}: that looks like a URL, which cannot be used. {way_out}")
    try:
        path = given.expanduser().absolute()
    except RuntimeError:
        cause = f"there is no user {given.parts[0][1:]}."
        raise UserError(f"{flag} {given}: {cause} For your own home, start with ~/.") from None
    if not (existing := next(each for each in (path, *path.parents) if each.exists())).is_dir():
        raise UserError(f"{existing} is not a folder. Name another with {flag}.")
    return path
