"""Where a user's modules are looked for: among the libraries, then in these folders, then as usual.

`sys.path` cannot say that. At its front a folder would hide libraries, and at its end it would be
hidden by a script's own folder, or by that of an earlier spec.
"""

import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

NEVER_A_USERS = {"__main__", "dtcore", "dtsweep", *sys.stdlib_module_names}
used: list[tuple[Path, ...]] = [()]
"""Every choice of folders that this process has made. The last is in force."""


def look_in(*folders: Path) -> None:
    """From now on, look in these folders, in place of the earlier ones."""
    chosen = tuple(dict.fromkeys(folder.resolve() for folder in folders))
    used[:] = [*(each for each in used if each != chosen), chosen]
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)


def is_installed(spec: ModuleSpec) -> bool:
    """Whether pip put it there, in an environment or with `--target`."""
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
    top = spec.name.partition(".")[0]
    return any(
        each.name in ("site-packages", "dist-packages")
        or (each.stem == top and any(each.parent.glob(f"{top}-*.dist-info")))
        for place in map(Path, places)
        for each in (place, *place.parents)
    )


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if path is not None or name in NEVER_A_USERS:
            return None
        if (found := PathFinder.find_spec(name, list(map(str, used[-1])))) is None:
            return None
        usual = PathFinder.find_spec(name)
        return (
            None
            if usual and (is_installed(usual) or (usual.origin and not found.origin))
            else found
        )
