"""Opening a file that may be compressed, whatever its name."""

import bz2
import gzip
import io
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

__all__ = ["DamagedFileError", "unpacked", "zstd"]

_BZIP2 = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
"""A first block, or the end of an empty file. Its first three letters could begin any text."""
_DAMAGE: tuple[type[Exception], ...] = (
    *(OSError, EOFError, zipfile.BadZipFile),
    *(zlib.error, lzma.LZMAError, zstd.ZstdError),
)


class DamagedFileError(UserError):
    """A file that is cut short or corrupt."""


@contextmanager
def unpacked(file: IO[bytes], path: Path, *damage: type[Exception]) -> Iterator[io.BufferedReader]:
    """The file's content. `damage` is what else its reader raises if it is not whole."""
    openers: dict[str, Callable[[Any], Any]] = {
        "gz": gzip.open,
        "bz2": bz2.open,
        "xz": lzma.open,
        "zst": partial(zstd.open, options={zstd.DecompressionParameter.window_log_max: 31}),
        "zip": partial(_only_member, path=path),
    }
    kind = filetype.guess_extension(head := file.read(2**13))
    kind = "" if kind == "bz2" and not _BZIP2.match(head) else kind
    file.seek(0)
    try:
        yield io.BufferedReader(openers.get(kind, lambda plain: plain)(file))
    except _DAMAGE + damage as error:
        if getattr(error, "errno", None):  # It is the disk that failed.
            raise
        raise DamagedFileError(
            f"{path} is cut short or damaged ({error}). Nothing was imported."
        ) from None


def _only_member(file: IO[bytes], path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [
        n for n in archive.namelist() if not n.endswith(("/", ".DS_Store")) and "__MACOSX/" not in n
    ]
    if len(names) != 1:
        raise UserError(f"{path} holds {len(names)} files. Unzip it, and name a file or a folder.")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # It needs a password, or a method that Python lacks.
        raise UserError(f"{path} cannot be opened ({error}). Unzip it first.") from None
