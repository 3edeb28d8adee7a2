"""The order in which modules are found: installed libraries, the user's folders, then `sys.path`.

`sys.path` alone cannot give that order. At its front a user's folder would hide libraries, and at
its end it would be hidden by a script's folder, or by the folder of an earlier spec.
"""

import sys
import sysconfig
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

RESERVED_MODULES = {"__main__", "dtcore", "dtsweep", *sys.stdlib_module_names}
history: list[tuple[Path, ...]] = [()]
"""Every tuple of folders that this process has passed to `look_in`. The last one is in force."""
_PIP_FOLDERS = {"site-packages", "dist-packages"}
_DTCORE = Path(__file__).parents[1]
_added_paths: set[str] = set()
"""What a user's code has put on `sys.path`."""


def look_in(*folders: Path) -> None:
    """From now on, find a user's modules in these folders, in place of the earlier ones."""
    latest = tuple(dict.fromkeys(folder.resolve() for folder in folders))
    history[:] = [*(earlier for earlier in history if earlier != latest), latest]
    if Finder not in sys.meta_path:
        sys.meta_path.insert(0, Finder)


@contextmanager
def recording_added_paths() -> Iterator[None]:
    before = set(sys.path)
    try:
        yield
    finally:
        _added_paths.update(set(sys.path) - before)


@contextmanager
def without_added_paths() -> Iterator[None]:
    """Hide what the user's code has added to `sys.path`, as if that code had not run yet."""
    before = list(sys.path)
    sys.path[:] = [entry for entry in before if entry not in _added_paths]
    try:
        yield
    finally:
        sys.path[:] = before


def remove_added_paths() -> None:
    sys.path[:] = [entry for entry in sys.path if entry not in _added_paths]
    _added_paths.clear()


def is_installed(spec: ModuleSpec) -> bool:
    """Whether pip installed the module, in an environment or with `--target`."""
    places = [spec.origin] if spec.origin else spec.submodule_search_locations or ()
    top = spec.name.partition(".")[0]
    return any(
        path.name in _PIP_FOLDERS or (path.stem == top and _has_dist_info(path))
        for place in map(Path, places)
        for path in (place, *place.parents)
    )


@lru_cache(maxsize=4096)
def is_library_file(name: str) -> bool:
    """Whether the file belongs to Python, to dtcore, or to a package that pip installed."""
    file = Path(name)
    if file.is_relative_to(sysconfig.get_path("stdlib")) or file.is_relative_to(_DTCORE):
        return True
    packages = (folder for folder in file.parents if (folder / "__init__.py").exists())
    return bool(_PIP_FOLDERS & set(file.parts)) or any(map(_has_dist_info, (file, *packages)))


def _has_dist_info(package: Path) -> bool:
    return package.stem.isidentifier() and any(package.parent.glob(f"{package.stem}-*.dist-info"))


class Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None = None, target: object = None
    ) -> ModuleSpec | None:
        if path is not None or name in RESERVED_MODULES:
            return None
        in_folders = PathFinder.find_spec(name, list(map(str, history[-1])))
        if in_folders is None:
            return None
        on_path = PathFinder.find_spec(name)
        # A spec without an origin is only a bare folder, which must not hide a real module.
        if on_path and (is_installed(on_path) or (on_path.origin and not in_folders.origin)):
            return None
        return in_folders
