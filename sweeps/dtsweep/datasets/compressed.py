"""Opening a file that may be compressed, whatever its name."""

import bz2
import gzip
import io
import json
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import filetype

from dtsweep.text.errors import UserError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["DamagedFileError", "as_text", "decompressed", "zstd"]

_BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
"""The start of a bzip2 file. filetype checks only "BZh", with which a text could also begin."""
_DAMAGE: tuple[type[Exception], ...] = (
    *(OSError, EOFError, zipfile.BadZipFile),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError),
)


class DamagedFileError(UserError):
    """A file that is cut short or corrupt."""


@contextmanager
def decompressed(
    file: IO[bytes], path: Path, *damage: type[Exception]
) -> Iterator[io.BufferedReader]:
    """Open the decompressed content. `damage` lists further errors that mean a corrupt file."""
    openers: dict[str, Callable[[Any], Any]] = {
        "gz": gzip.open,
        "bz2": bz2.open,
        "xz": lzma.open,
        "zst": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
        "zip": partial(_only_member, path=path),
    }
    head = file.read(2**13)
    kind = filetype.guess_extension(head)
    if kind == "bz2" and not _BZIP2.match(head):
        kind = None
    file.seek(0)
    try:
        yield io.BufferedReader(openers.get(kind, lambda plain: plain)(file))
    except _DAMAGE + damage as error:
        if getattr(error, "errno", None):  # The disk failed, and the content may be fine.
            raise
        cause = f"{path} is cut short or damaged ({error})."
        raise DamagedFileError(f"{cause} Nothing was imported.") from None


def as_text(content: io.BufferedReader) -> io.TextIOWrapper:
    return io.TextIOWrapper(content, json.detect_encoding(content.peek(4)[:4]), errors="replace")


def _only_member(file: IO[bytes], path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if "__MACOSX/" not in name]
    names = [name for name in names if not name.endswith(("/", ".DS_Store"))]
    if len(names) != 1:
        raise UserError(f"{path} holds {len(names)} files. Unzip it, and name a file or a folder.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # It needs a password, or a method that Python lacks.
        raise UserError(f"{path} cannot be opened ({error}). Unzip it first.") from None
