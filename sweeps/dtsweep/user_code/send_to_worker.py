"""Giving a worker the user's code as it was when the sweep was planned, and no other."""

import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from dtcore.files import atomic_write
from dtcore.plugins.classes import all_sources, plugins, reload_plugins
from dtcore.plugins.folders import look_in
from dtcore.plugins.sources import Source, Sources
from dtsweep.user_code.recording.dependencies import Dependencies, files_of
from dtsweep.user_code.recording.imports import watch_imports

LARGEST_COPIED_FILE = 100_000_000

_copies: list[tempfile.TemporaryDirectory[str]] = []
"""Temporary copies of the code, which are deleted when the process ends."""
_imported: set[tuple[str, bytes]] = set()
"""Every module of the user's that this process has run. An import's effects cannot be undone."""


class OtherCodeError(Exception):
    """This process has imported code of the user's that the job's id does not cover."""


def import_user_code(
    code: Mapping[str, Sources], names: Iterable[str], *, alone: bool = True
) -> None:
    """Import these classes and functions. With `alone`, refuse if other code was imported."""
    user_names = tuple(sorted(code.keys() & set(names)))
    sources = tuple(sorted({source for name in user_names for source in code[name]}))
    modules = {(source.module, source.text) for source in sources}
    if alone and not _imported <= modules:
        raise OtherCodeError
    _imported.update(modules)
    _install(sources, user_names)


@lru_cache(maxsize=1)
def _install(sources: Sources, classes: tuple[str, ...]) -> None:
    """If this node has the files unchanged, import them in place, beside what they read."""
    if all(map(_unchanged, sources)):
        look_in(*_roots(sources))
    else:
        _copies.append(folder := tempfile.TemporaryDirectory(prefix="dtsweep-code-"))
        _write_sources(sources, Path(folder.name))
        look_in(Path(folder.name))
    watch_imports()
    reload_plugins()
    plugins(*classes)  # Import them now, before the files can be edited.


def save_copy(names: Iterable[str], depends_on: Dependencies, folder: Path) -> None:
    """Copy a user's code and the files in its folder that it reads, unless they are there."""
    sources = all_sources(names)
    for file in files_of(depends_on):
        for root in (root for root in _roots(sources) if file.is_relative_to(root)):
            copy = folder / file.relative_to(root)
            if not copy.exists() and file.stat().st_size <= LARGEST_COPIED_FILE:
                with atomic_write(copy) as written:
                    written.write(file.read_bytes())
    _write_sources([s for s in sources if not (folder / s.relative).exists()], folder)


def _roots(sources: Sources) -> list[Path]:
    return sorted({source.root for source in sources})


def _write_sources(sources: Iterable[Source], folder: Path) -> None:
    for source in sources:
        with atomic_write(folder / source.relative) as file:
            file.write(source.text)


def _unchanged(source: Source) -> bool:
    try:
        return source.file.read_bytes().replace(b"\r\n", b"\n") == source.text
    except OSError:
        return False
