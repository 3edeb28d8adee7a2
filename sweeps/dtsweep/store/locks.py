"""Advisory locks on files. The system releases them when their holder dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def try_lock(path: Path) -> Iterator[bool]:
    """Take the lock if it is free, and yield whether it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        yield _flock(file.fileno(), fcntl.LOCK_EX)


@contextmanager
def shared_lock(path: Path) -> Iterator[None]:
    """Many may hold it at once. It waits for whoever has taken it with `try_lock`."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_locked(path: Path) -> bool:
    """Asks with a shared lock, so that two who ask do not see each other, and writes nothing."""
    try:
        with path.open() as file:
            return not _flock(file.fileno(), fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _flock(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
