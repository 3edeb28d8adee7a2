"""Advisory locks on files. The system releases them when their holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Take the lock if it is free, and yield whether it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        yield _flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def shared_lock(path: Path) -> Iterator[None]:
    """Take a lock that many may hold at once. Wait while someone holds it by `try_lock`."""
    with path.open("a+") as file:  # NFSv4 gives a shared lock only on a file open for reading.
        _flock(file, fcntl.LOCK_SH)
        yield


def is_locked(path: Path) -> bool:
    """Check without writing. A shared lock is used, so that two checks do not see each other."""
    try:
        with path.open() as file:
            return not _flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False


def _flock(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind)
    except BlockingIOError:
        return False
    except OSError as error:
        cause = f"Its file system gives no locks ({error.strerror})"
        way_out = "Put the results on another with --results, or have it mounted with `flock`"
        raise OSError(error.errno, f"{cause}. {way_out}", file.name) from None
    return True
