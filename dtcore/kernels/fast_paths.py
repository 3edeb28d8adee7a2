"""The faster ways of doing the same work: switching them off, and giving one up."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import torch
from torch import Tensor

FastPath = Literal["winograd", "encoder", "fused", "replay"]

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


def why_it_failed(error: RuntimeError) -> str:
    """The cause in a line. An error that the plain way would meet as well is raised again."""
    if isinstance(error, torch.OutOfMemoryError):
        raise error
    return str(error).strip().partition("\n")[0].rstrip(".")


def length(tensor: Tensor) -> Tensor:
    """The norm, in which whatever is not finite counts as 0."""
    size: Tensor = torch.linalg.vector_norm(tensor.detach().double().nan_to_num(0, 0, 0))
    return size


def agrees(found: Tensor, expected: Tensor, allowed: Tensor) -> bool:
    """Whether they are finite in the same places, and no further apart than is allowed."""
    alike = torch.equal(found.isfinite(), expected.isfinite())
    return alike and bool(length(found.double() - expected.double()) <= allowed)
