"""Giving a worker the user's code as it was when the sweep was planned."""

import sys
import tempfile
from functools import cache
from pathlib import Path

from dtcore.files import replacing
from dtcore.plugins.classes import look_again, plugins
from dtcore.plugins.sources import Source, Sources

_copies: list[tempfile.TemporaryDirectory[str]] = []
"""Each is deleted when the process ends."""


@cache
def install(sources: Sources, classes: tuple[str, ...]) -> None:
    """Files that this node has unchanged are used in place, beside whatever else they read."""
    if all(map(_unchanged, sources)):
        roots = {source.file.parents[len(source.relative.parts) - 1] for source in sources}
        sys.path += [str(root) for root in sorted(roots) if str(root) not in sys.path]
    else:
        _copies.append(folder := tempfile.TemporaryDirectory(prefix="dtsweep-code-"))
        write_sources(sources, Path(folder.name))
        sys.path.insert(0, folder.name)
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
