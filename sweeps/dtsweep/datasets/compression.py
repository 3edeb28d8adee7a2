"""Reading a file that may be compressed, whatever its name."""

import gzip
import io
import zlib
from typing import IO, Any

from backports import zstd

DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, zstd.ZstdError)
"""What reading raises when the file is cut short or corrupt."""


def decompressed(file: IO[bytes]) -> io.BufferedReader:
    magic = file.read(4)
    file.seek(0)
    raw: Any = file
    if magic[:2] == b"\x1f\x8b":
        raw = gzip.GzipFile(fileobj=file)
    elif magic == b"\x28\xb5\x2f\xfd" or magic[1:] == b"\x2a\x4d\x18":  # pzstd's first frame
        raw = zstd.ZstdFile(file, options={zstd.DecompressionParameter.window_log_max: 31})
    return io.BufferedReader(raw)
