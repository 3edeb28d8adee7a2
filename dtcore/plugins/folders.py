"""Where a user's modules are looked for: among the libraries, then in these folders, then as usual.

`sys.path` cannot say that. At its front a folder would hide libraries, and at its end it would be
hidden by a script's own folder, or by that of an earlier spec.
"""

import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

NEVER_A_USERS = {"__main__", "dtcore", "dtsweep", *sys.stdlib_module_names}
used: list[tuple[Path, ...]] = [()]
"""Every choice of folders that this process has made. The last is in force."""
_DTCORE = Path(__file__).parents[1]
_added: set[str] = set()
"""What a user's code has put on `sys.path`."""


def look_in(*folders: Path) -> None:
    """From now on, look in these folders, in place of the earlier ones."""
    chosen = tuple(dict.fromkeys(folder.resolve() for folder in folders))
    used[:] = [*(each for each in used if each != chosen), chosen]
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)


@contextmanager
def noting_added_paths() -> Iterator[None]:
    before = set(sys.path)
    try:
        yield
    finally:
        _added.update(set(sys.path) - before)


@contextmanager
def without_added_paths() -> Iterator[None]:
    """Within this, the path is as in a process that has not yet run the user's code."""
    whole = list(sys.path)
    sys.path[:] = [each for each in whole if each not in _added]
    try:
        yield
    finally:
        sys.path[:] = whole


def remove_added_paths() -> None:
    sys.path[:] = [each for each in sys.path if each not in _added]
    _added.clear()


def is_installed(spec: ModuleSpec) -> bool:
    """Whether pip put it there, in an environment or with `--target`."""
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
    top = spec.name.partition(".")[0]
    return any(
        each.name in ("site-packages", "dist-packages") or (each.stem == top and _has_record(each))
        for place in map(Path, places)
        for each in (place, *place.parents)
    )


@lru_cache(maxsize=4096)
def is_library_file(name: str) -> bool:
    """Whether it belongs to Python, to dtcore, or to a package that pip installed."""
    file = Path(name)
    if file.is_relative_to(sysconfig.get_path("stdlib")) or file.is_relative_to(_DTCORE):
        return True
    packages = (each for each in file.parents if (each / "__init__.py").exists())
    in_an_environment = bool({"site-packages", "dist-packages"} & set(file.parts))
    return in_an_environment or any(map(_has_record, (file, *packages)))


def _has_record(package: Path) -> bool:
    return package.stem.isidentifier() and any(package.parent.glob(f"{package.stem}-*.dist-info"))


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
