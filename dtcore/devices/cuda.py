"""Using a GPU: whether torch can, making its results repeat, and clearing up after a run."""

import gc
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from dtcore.kernels import fast_paths

UNREPEATABLE = "does not have a deterministic implementation"
"""In torch's warning of an operation that a card cannot repeat. None of ours is such."""
_CONVOLUTIONS = torch.backends.cudnn.conv  # type: ignore[attr-defined]


@cache
def installed_gpus() -> list[tuple[str, str]]:
    """The name and the driver of each card, which are known even where torch cannot use them."""
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1", "NoDevFiles"):
        return []
    try:
        lines = subprocess.run(query, capture_output=True, text=True, check=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return []
    return [(name, driver) for name, _, driver in (s.rpartition(", ") for s in lines.splitlines())]


@cache
def why_gpu_is_unusable(index: int = 0) -> str:
    """Why torch cannot use the card and what to do, or nothing."""
    try:
        torch.ones(2, device=torch.device("cuda", index)).sum().item()
    except (RuntimeError, AssertionError) as error:  # The second is of a build without CUDA.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    else:
        return ""
    cuda = torch.version.cuda
    wheel = f"torch {torch.__version__} is built for {f'CUDA {cuda}' if cuda else 'the CPU alone'}"
    if not (cards := installed_gpus()):
        return f"{cause}. {wheel}, and nvidia-smi finds no driver. Install NVIDIA's driver."
    name, driver = cards[0]
    way_out = (
        "Install a build of torch for that card, and for the CUDA version that nvidia-smi shows."
    )
    return f"{cause}. {wheel}, and the {name} has the driver {driver}. {way_out}"


def has_failed(device: torch.device, error: BaseException) -> bool:
    """After an error on the device, every later call to it from this process fails."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    except (RuntimeError, AssertionError):
        return True
    return isinstance(error, torch.AcceleratorError)


def free_memory(device: torch.device) -> None:
    """Give back what earlier runs took, with the pools of their graphs."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def rounds_to_tf32(device: torch.device) -> bool:
    """Whether convolutions in float32 keep only 10 bits of their operands in training."""
    recent = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    wanted = _CONVOLUTIONS.fp32_precision == "tf32" and "tf32" not in fast_paths.switched_off
    return recent and wanted


@contextmanager
def repeatable(device: torch.device, *, may_round: bool = True) -> Iterator[None]:
    """Within this, the same kind of card gives the same bits each time.

    An operation that cannot repeat only warns, so that a user's net still trains. torch then keeps
    its unrepeatable gradient of fused attention, so training takes the plain one.
    """
    with ExitStack() as stack:
        if device.type == "cuda":
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            stack.callback(
                torch.use_deterministic_algorithms,
                torch.are_deterministic_algorithms_enabled(),
                warn_only=torch.is_deterministic_algorithms_warn_only_enabled(),
            )
            torch.use_deterministic_algorithms(True, warn_only=True)
            rounding = "tf32" if may_round and rounds_to_tf32(device) else "ieee"
            for owner, name, value in (
                (torch.backends.cudnn, "benchmark", False),
                (torch.utils.deterministic, "fill_uninitialized_memory", False),
                (_CONVOLUTIONS, "fp32_precision", rounding),
            ):
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
            if torch.is_grad_enabled():
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        yield
