"""Keeping Python's collector of cycles from slowing imports and figures by a tenth."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_PASSES = 20_000


@contextmanager
def seldom_collected() -> Iterator[None]:
    """Training under Ray keeps the usual pace, since a cycle there may hold a large tensor."""
    usual = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_PASSES)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
