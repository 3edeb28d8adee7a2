"""Giving a worker the user's code as it was when the sweep was planned, and no other."""

import tempfile
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from dtcore.files import replacing
from dtcore.plugins.classes import look_again, plugins
from dtcore.plugins.folders import look_in
from dtcore.plugins.sources import Source, Sources

_copies: list[tempfile.TemporaryDirectory[str]] = []
"""Each is deleted when the process ends."""


_imported: set[tuple[str, bytes]] = set()
"""Every module of the user's that this process has run. What one did to it cannot be undone."""


class OtherCodeError(Exception):
    """This process has imported code of the user's that the work's id does not cover."""


def admit(code: Mapping[str, Sources], names: Iterable[str], *, alone: bool = True) -> None:
    """Import these classes and functions. With `alone`, nothing else may ever have been."""
    wanted = tuple(sorted(code.keys() & set(names)))
    sources = tuple(sorted({source for name in wanted for source in code[name]}))
    modules = {(source.module, source.text) for source in sources}
    if alone and not _imported <= modules:
        raise OtherCodeError
    _imported.update(modules)
    _install(sources, wanted)


@lru_cache(maxsize=1)
def _install(sources: Sources, classes: tuple[str, ...]) -> None:
    """Files that this node has unchanged are used in place, beside whatever else they read."""
    if all(map(_unchanged, sources)):
        roots = {source.file.parents[len(source.relative.parts) - 1] for source in sources}
        look_in(*sorted(roots))
    else:
        _copies.append(folder := tempfile.TemporaryDirectory(prefix="dtsweep-code-"))
        write_sources(sources, Path(folder.name))
        look_in(Path(folder.name))
    look_again()
    plugins(*classes)  # Now, before the files can be edited.


def write_sources(sources: Sources, folder: Path) -> None:
    for source in sources:
        with replacing(folder / source.relative) as file:
            file.write(source.text)


def _unchanged(source: Source) -> bool:
    try:
        return source.file.read_bytes().replace(b"\r\n", b"\n") == source.text
    except OSError:
        return False
