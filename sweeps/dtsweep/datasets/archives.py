"""Listing, downloading and unpacking the official easy-to-hard archives."""

import http.client
import shutil
import ssl
import tarfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from dtsweep.datasets.compressed import DamagedFileError, decompressed
from dtsweep.text.errors import UserError, suggest

BASE_URL = "https://cs.umd.edu/~tomg/download/Easy_to_Hard_Datav2/"
ARCHIVES = {
    "prefix_sums": {"512": "prefix_sums_data"},  # Size 512 is stored last, so it marks the end.
    "chess": {"": "chess_data"},
    "mazes": {
        f"{split}-{size}": f"maze_data_{split}_{size}"
        for split, sizes in (("train", range(9, 18, 2)), ("test", (*range(9, 38, 2), 59)))
        for size in sizes
    },
}
PAPERS_MAZES = ("train-9", "test-13", "test-59")
ATTEMPTS = 5
FIRST_PAUSE_SECONDS = 1.0
TIMEOUT_SECONDS = 60
_TRANSIENT_ERRORS = (
    urllib.error.URLError,
    http.client.HTTPException,
    ssl.SSLError,
    ConnectionError,
    TimeoutError,
)

Progress = Callable[[int, int | None], None]
"""A callback that gets the bytes downloaded so far, and the total if that is known."""


def archives_of(problem: str, parts: Sequence[str]) -> dict[str, str]:
    """Return the name of the archive for each value of `--part`."""
    if problem not in ARCHIVES:
        raise UserError(f'There is no official data for "{problem}". {suggest(problem, ARCHIVES)}')
    known = ARCHIVES[problem]
    if len(known) == 1:
        if parts:
            raise UserError(f"--part: {problem} comes in one archive. Leave it out.")
        return known
    for part in parts:
        if part not in known:
            raise UserError(f'--part: there is no "{part}". Choose from: {", ".join(known)}.')
    return {part: known[part] for part in parts or PAPERS_MAZES}


def fetch(url: str, partial: Path, into: Path, progress: Progress) -> None:
    """Download to the file `partial`, resuming from what it holds, and unpack it."""
    if not url.startswith(("https://", "http://")):
        raise UserError(f"--url is {url}. Use an http or https address.")
    cause = ""
    failures = 0
    furthest = _size(partial)
    while failures < ATTEMPTS:
        try:
            _download(url, partial, progress)
            unpack(partial, into)
        except DamagedFileError:
            cause = "the archive is corrupt"
            furthest = 0
            partial.unlink()
        except urllib.error.HTTPError as error:
            cause = str(error)
            if error.code < 500 and error.code not in (408, 429):
                break
        except _TRANSIENT_ERRORS as error:
            cause = str(error)
        else:
            return
        if _size(partial) > furthest:  # An attempt that makes progress is not a failure.
            furthest = _size(partial)
        else:
            failures += 1
            if failures < ATTEMPTS:
                time.sleep(FIRST_PAUSE_SECONDS * 2 ** (failures - 1))
    raise OSError(f"{url} could not be downloaded ({cause}). Run the command again to resume")


def unpack(archive: Path, into: Path) -> None:
    """Extract only the arrays, each as `folder/name`, so that no file lands outside `into`."""
    try:
        with archive.open("rb") as file, decompressed(file, archive, tarfile.TarError) as stream:
            with tarfile.open(fileobj=stream, mode="r|") as members:
                for member in members:
                    path = PurePosixPath("/", member.name)
                    hidden = any(name.startswith(".") for name in (path.parent.name, path.name))
                    is_array = member.isfile() and path.suffix in (".pth", ".npy") and not hidden
                    if is_array and (source := members.extractfile(member)):
                        (folder := into / path.parent.name).mkdir(parents=True, exist_ok=True)
                        with (folder / path.name).open("wb") as target:
                            shutil.copyfileobj(source, target)
            while stream.read(2**20):  # The checksum is at the very end.
                pass
    except DamagedFileError:
        shutil.rmtree(into, ignore_errors=True)
        raise


def _download(url: str, partial: Path, progress: Progress) -> None:
    done = _size(partial)
    request = urllib.request.Request(url, headers={"Range": f"bytes={done}-"} if done else {})
    try:
        reply = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and done:
            return  # The file is complete. Unpacking will tell if it is not.
        raise
    if reply.status != HTTPStatus.PARTIAL_CONTENT:  # A server may ignore the range.
        done = 0
    total = None if reply.length is None else done + reply.length
    partial.parent.mkdir(parents=True, exist_ok=True)
    with reply, partial.open("ab" if done else "wb") as file:
        while chunk := reply.read1(2**20):
            done += file.write(chunk)
            progress(done, total)
    if total is not None and done < total:
        raise ConnectionError("the reply was cut short")


def _size(file: Path) -> int:
    return file.stat().st_size if file.exists() else 0
