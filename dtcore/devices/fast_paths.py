"""The names of the fast paths, how to switch them off, and the warning when one fails."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

FastPath = Literal[
    "winograd",
    "converged tiles",
    "encoder",
    "products",
    "whole sequences",
    "replay",
    "resident data",
    "tf32",
    "compile",
]

ALL: tuple[FastPath, ...] = get_args(FastPath)
DIFFERS = "its result differs from the plain one"

switched_off: set[FastPath] = set()


class SlowPathWarning(RuntimeWarning):
    """A fast path could not be used. The results differ only in rounding."""


def warn(message: str) -> None:
    warnings.warn(message, SlowPathWarning, stacklevel=1)


@contextmanager
def without(*paths: FastPath) -> Iterator[None]:
    """Switch these fast paths off within the block."""
    added = set(paths) - switched_off
    switched_off.update(added)
    try:
        yield
    finally:
        switched_off.difference_update(added)
