"""Which of a GPU's algorithms are used: those that repeat or the fastest, and whether in TF32."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

import torch

from dtcore.devices import fast_paths

_cudnn: Any = torch.backends.cudnn
_must_repeat = ContextVar("must_repeat", default=True)


@contextmanager
def must_repeat(repeatable: bool) -> Iterator[None]:
    """With false, `gpu_algorithms` takes the fastest ones within this block."""
    before = _must_repeat.get()
    _must_repeat.set(before and repeatable)
    try:
        yield
    finally:
        _must_repeat.set(before)


def rounds_to_tf32(device: torch.device) -> bool:
    """Check whether training in float32 rounds the operands of products to TF32's 10 bits."""
    allowed = _cudnn.conv.fp32_precision == "tf32" and "tf32" not in fast_paths.switched_off
    return allowed and device.type == "cuda" and torch.cuda.is_tf32_supported()


@contextmanager
def gpu_algorithms(
    device: torch.device, *, allow_tf32: bool = True, strict: bool = False
) -> Iterator[None]:
    """Within this block, the same kind of GPU gives the same bits each time.

    Training must be `strict`, because only then does fused attention have a gradient that repeats.
    An operation that cannot repeat then raises an error, where otherwise it warns.
    """
    with ExitStack() as stack:

        def set_flag(owner: object, name: str, value: object) -> None:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        if device.type == "cuda":
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            stack.callback(
                torch.use_deterministic_algorithms,
                torch.are_deterministic_algorithms_enabled(),
                warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
            )
            torch.use_deterministic_algorithms(_must_repeat.get(), warn_only=not strict)
            set_flag(_cudnn, "benchmark", not _must_repeat.get())
            set_flag(torch.utils.deterministic, "fill_uninitialized_memory", False)
            stack.enter_context(_tf32(allow_tf32 and rounds_to_tf32(device)))
        yield


@contextmanager
def _tf32(allowed: bool) -> Iterator[None]:
    """torch has old and new flags for TF32, and reading an old one raises if the two disagree.

    Setting the old ones sets both, and only the new ones can always be read.
    """
    matmul = torch.backends.cuda.matmul
    before = {owner: owner.fp32_precision for owner in (matmul, _cudnn.conv, _cudnn.rnn)}
    matmul.allow_tf32 = _cudnn.allow_tf32 = allowed
    try:
        yield
    finally:
        matmul.allow_tf32 = before[matmul] == "tf32"
        _cudnn.allow_tf32 = before[_cudnn.conv] == "tf32"
        for owner, precision in before.items():
            owner.fp32_precision = precision
