"""What a user's code depends on besides its text: the packages it imports, and the files it reads.

The files are found by watching what the code opens, through Python's audit hook. That misses a file
which is opened from C or late in training, so one that the code or a setting names counts too.
"""

import ast
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from types import FrameType
from typing import Any, TypeGuard

from dtcore.plugins.classes import USERS_ERRORS, all_sources, look_again, plugins, users_files
from dtcore.plugins.syntax import libraries_in, reached
from dtsweep.errors import UserError

Dependencies = tuple[tuple[str, str], ...]
"""Each package's name with its version, and each file's name with its hash."""

RECORDED_IN_EVERY_RUN = {"dtcore", "dtsweep", "numpy", "torch"}
DATA_SUFFIXES = (
    ".h5",
    ".hdf5",
    ".nc",
    ".safetensors",
    ".npy",
    ".npz",
    ".parquet",
    ".arrow",
    ".mat",
    ".onnx",
    ".sqlite",
    ".db",
    ".pt",
    ".pth",
    ".pkl",
)
_NOT_DATA = ("/dev/", "/proc/", "/sys/")

_read: set[Path] = set()
_written: set[Path] = set()
_places: dict[tuple[str, str], Path] = {}
"""Where this process found each file."""


def dependencies(
    names: Iterable[str], use: Callable[[], object], values: Iterable[object] = ()
) -> Dependencies:
    """Those of these classes and functions, as `use` runs them. `values` are their settings'."""
    if not (sources := all_sources(names := tuple(names))):
        return ()
    own = {source.module.partition(".")[0] for source in sources}
    trees = reached(names, sources).values()
    imported = set(libraries_in(trees)) - own
    libraries = imported - RECORDED_IN_EVERY_RUN - sys.stdlib_module_names
    packages = {package for name in libraries for package in _packages().get(name, ())}
    versions = ((package, metadata.version(package)) for package in packages)

    def tried() -> None:
        with suppress(*USERS_ERRORS):  # `plan` reports what fails, in its own words.
            plugins(*names)
            use()

    texts = [
        node.value for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)
    ]
    folders = {Path.cwd(), *(source.file.parent for source in sources)}
    named = {
        folder / text for text in (*texts, *values) if _is_file_name(text) for folder in folders
    }
    return tuple(sorted({*versions, *files_read_by(tried), *_found(named)}))


def refuse_other(planned: Dependencies, names: Iterable[str], use: Callable[[], object]) -> None:
    """On a worker, whose node may have other files or packages than the driver has."""
    for name, _ in set(dependencies(names, use) if planned else ()) - set(planned):
        if name in dict(planned):
            raise UserError(f"This node has another {name} than the one that the run's id has.")


def _is_file_name(text: object) -> TypeGuard[str]:
    """Code may name a log that it writes, but not with the suffix of stored data."""
    return isinstance(text, str) and text.isprintable() and text.lower().endswith(DATA_SUFFIXES)


def _found(files: set[Path]) -> Dependencies:
    found = {(file.name, _hash(file)): file for file in files - _written if os.path.isfile(file)}  # noqa: PTH113
    _places.update(found)
    return tuple(sorted(found))


def files_read_by(use: Callable[[], object]) -> Dependencies:
    """Code that has read a file may be holding on to it, and so is imported and used again."""
    watch()
    use()
    if not _read:
        return ()
    look_again(anew=True)
    earlier = set(_read)
    _read.clear()
    try:
        use()
        return _found(_read)
    finally:
        _read.update(earlier)


def files_of(depends_on: Dependencies) -> Iterator[Path]:
    return (_places[each] for each in depends_on if each in _places)


def refuse_changed(depends_on: Dependencies) -> None:
    for (_, planned), file in ((each, _places[each]) for each in depends_on if each in _places):
        if _hash(file) != planned:
            raise UserError(f"{file} has changed since the sweep began. Run the sweep again.")


@cache
def watch() -> None:
    """From now on, note the files that a user's code opens."""
    sys.addaudithook(_note)
    look_again(anew=True)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or isinstance(arguments[0], int) or not _is_users_doing(sys._getframe(1)):
        return
    file = Path(os.fsdecode(arguments[0])).absolute()
    installed = {"site-packages", "dist-packages"} & set(file.parts)
    if not (installed or file.suffix in (".py", ".pyc") or str(file).startswith(_NOT_DATA)):
        (_written if arguments[2] & (os.O_WRONLY | os.O_CREAT) else _read).add(file)


def _is_users_doing(frame: FrameType | None) -> bool:
    """What a library opens as it is imported, or as Python imports it, is its own affair."""
    files = users_files()
    while frame and files:
        code = frame.f_code
        if code.co_filename in files or code.co_filename.startswith("<frozen importlib"):
            return code.co_filename in files
        frame = frame.f_back
    return False


def _hash(file: Path) -> str:
    status = file.stat()
    return _hash_of(file, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1024)
def _hash_of(file: Path, *status: int) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]


_packages = cache(metadata.packages_distributions)
