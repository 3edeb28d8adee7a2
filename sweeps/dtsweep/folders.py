"""Where things are kept, and which names may become file names there."""

import re
from dataclasses import dataclass
from pathlib import Path

from dtsweep.errors import UserError

NAME_RULE = "Start with a letter or digit, and use up to 100 of those, spaces and _-+.,=@"


@dataclass(frozen=True)
class Folders:
    """Absolute paths, because trials run in another directory."""

    results: Path
    reports: Path
    data: Path

    @classmethod
    def at(cls, results: Path, reports: Path, data: Path) -> "Folders":
        """They need not exist yet, but no file may be in the way."""
        given = {"results": results, "reports": reports, "data": data}
        paths = {name: path.expanduser().absolute() for name, path in given.items()}
        for name, path in paths.items():
            existing = next(each for each in (path, *path.parents) if each.exists())
            if not existing.is_dir():
                raise UserError(f"{existing} is not a folder. Name another with --{name}.")
        return cls(**paths)


def is_plain_name(name: str) -> bool:
    return re.fullmatch(r"\w[\w .,+=@-]{0,99}", name) is not None and len(name.encode()) <= 200
