"""The faster ways of doing the same work: switching them off, and giving one up."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

FastPath = Literal["winograd", "rest", "encoder", "replay", "resident data", "tf32"]

ALL: tuple[FastPath, ...] = get_args(FastPath)
DIFFERS = "its result differs from the plain one"

switched_off: set[FastPath] = set()


class SlowPathWarning(RuntimeWarning):
    """A faster way could not be used. The results differ only in rounding."""


def warn(message: str) -> None:
    warnings.warn(message, SlowPathWarning, stacklevel=1)


@contextmanager
def without(*paths: FastPath) -> Iterator[None]:
    added = set(paths) - switched_off
    switched_off.update(added)
    try:
        yield
    finally:
        switched_off.difference_update(added)
