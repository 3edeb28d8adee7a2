"""The three folders that a command uses."""

from dataclasses import dataclass
from pathlib import Path

from dtsweep.errors import UserError


@dataclass(frozen=True)
class Folders:
    """Absolute paths, because trials run in another directory."""

    results: Path
    reports: Path
    data: Path

    @classmethod
    def at(cls, results: Path, reports: Path, data: Path) -> "Folders":
        """Check the paths: the folders need not exist yet, but no file may be in the way."""
        given = {"results": results, "reports": reports, "data": data}
        paths = {name: path.expanduser().absolute() for name, path in given.items()}
        for name, path in paths.items():
            existing = next(each for each in (path, *path.parents) if each.exists())
            if not existing.is_dir():
                raise UserError(f"{existing} is not a folder. Name another with --{name}.")
        return cls(**paths)
