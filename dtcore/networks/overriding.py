"""Replacing some of one net's functions for a while, for whichever method calls them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from dtcore.networks.base import Network


@contextmanager
def overriding(network: Network, **functions: Callable[..., Any]) -> Iterator[None]:
    earlier = {name: function for name, function in vars(network).items() if name in functions}
    vars(network).update(functions)
    try:
        yield
    finally:
        for name in functions:
            del vars(network)[name]
        vars(network).update(earlier)


def is_overridden(network: Network) -> bool:
    """Whether this one net has another `start`, `step` or `read` than its class has."""
    return bool(vars(network).keys() & {"start", "step", "read"})
