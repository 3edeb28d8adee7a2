"""Reading a file that may be compressed, whatever its name."""

import gzip
import io
import zlib
from collections.abc import Iterator
from typing import IO, Any

import zstandard

DAMAGE = (EOFError, gzip.BadGzipFile, zlib.error, zstandard.ZstdError)
"""What reading raises when the file is cut short or corrupt."""


def decompressed(file: IO[bytes]) -> io.BufferedReader:
    magic = file.read(4)
    file.seek(0)
    raw: Any = file
    if magic[:2] == b"\x1f\x8b":
        raw = gzip.GzipFile(fileobj=file)
    elif magic == zstandard.FRAME_HEADER or magic[1:] == b"\x2a\x4d\x18":  # pzstd's first frame
        raw = _Zstandard(file)
    return io.BufferedReader(raw)


class _Zstandard(io.RawIOBase):
    """The library's own reader takes a download that was cut short for a whole one."""

    def __init__(self, file: IO[bytes]) -> None:
        self._chunks = self._decompress(file)
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._ready.readinto(buffer)):
            chunk = next(self._chunks, None)
            if chunk is None:
                break
            self._ready = io.BytesIO(chunk)
        return count

    @staticmethod
    def _decompress(file: IO[bytes]) -> Iterator[bytes]:
        compressed = b""
        while compressed := compressed or file.read(2**16):
            frame = zstandard.ZstdDecompressor(max_window_size=2**31).decompressobj()
            yield frame.decompress(compressed)
            while not frame.eof:
                if not (compressed := file.read(2**16)):
                    raise EOFError("it ends in the middle of a frame")
                yield frame.decompress(compressed)
            compressed = frame.unused_data
