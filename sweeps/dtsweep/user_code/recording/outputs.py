"""The files that a user's code writes for itself, such as a log or a cache, which are in no id.

A later process sees only that such a file is read. So each gets a note in the `__pycache__` of the
module that wrote it. A file that was edited since, or whose note is gone, counts as an input.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from dtcore.files import atomic_write
from dtsweep.user_code.recording.inputs import Accesses, hash_of, is_variable


def note_outputs(written: dict[str, Path], read: Iterable[str]) -> None:
    """Note each written file as made from everything that the code has read."""
    made_from = sorted(set(read) - written.keys())
    for name, writer in written.items():
        if version := version_of(name):
            with suppress(OSError), atomic_write(_note_on(name, writer)) as file:
                file.write(json.dumps([version, made_from]).encode())


def inputs_among(accesses: Accesses, modules: list[Path]) -> dict[str, str]:
    """Return what the code read, with each file that it wrote replaced by that file's inputs."""
    inputs = {}
    for name in accesses.read.keys() - accesses.written.keys():
        if (made_from := _made_from(name, modules)) is None:
            inputs[name] = accesses.read[name]
        else:
            origins = (origin for origin in made_from if _made_from(origin, modules) is None)
            inputs |= {origin: hash_of(origin) for origin in origins}
    return inputs


def was_edited(name: str, writer: Path) -> bool:
    """Whether a file that this module wrote still exists, but was changed by someone else."""
    return version_of(name) is not None and _made_from(name, [writer]) is None


def version_of(name: str) -> list[int] | None:
    """Return a value that changes whenever the file is written, or None if it is missing."""
    with suppress(OSError, ValueError):
        status = Path(name).stat()
        return [status.st_size, status.st_mtime_ns]
    return None


def _made_from(name: str, modules: list[Path]) -> list[str] | None:
    """Return the inputs of a file that one of these modules wrote, if its note is still valid."""
    for module in () if is_variable(name) else modules:
        with suppress(OSError, ValueError):
            version, made_from = json.loads(_note_on(name, module).read_bytes())
            if version == version_of(name):
                return list(made_from)
    return None


def _note_on(name: str, writer: Path) -> Path:
    key = hashlib.sha256(os.fsencode(name)).hexdigest()[:16]
    return writer.parent / "__pycache__" / f"{writer.stem}.wrote-{key}.json"
