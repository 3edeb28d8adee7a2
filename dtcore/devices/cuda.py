"""Using a GPU: whether torch can, making its results repeat, and cleaning up after a run."""

import gc
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from dtcore.devices import fast_paths

UNREPEATABLE = "does not have a deterministic implementation"
"""Words from torch's warning that a GPU cannot repeat an operation. No built-in net causes it."""
_CONVOLUTIONS = torch.backends.cudnn.conv  # type: ignore[attr-defined]


@cache
def installed_gpus() -> list[tuple[str, str]]:
    """Return each GPU's name and driver version, even if torch cannot use the GPU."""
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
    """Return why torch cannot use the GPU and what to do about it, or "" if it can."""
    try:
        torch.ones(2, device=torch.device("cuda", index)).sum().item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA raises the second.
        cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    else:
        return ""
    target = f"CUDA {torch.version.cuda}" if torch.version.cuda else "the CPU alone"
    wheel = f"torch {torch.__version__} is built for {target}"
    if not (gpus := installed_gpus()):
        return f"{cause}. {wheel}, and nvidia-smi finds no driver. Install NVIDIA's driver."
    name, driver = gpus[0]
    return (
        f"{cause}. {wheel}, and the {name} has the driver {driver}. "
        "Install a build of torch for that GPU, and for the CUDA version that nvidia-smi shows."
    )


def has_failed(device: torch.device, error: BaseException) -> bool:
    """Check whether the error has left the GPU unusable for the rest of this process."""
    try:
        if device.type == "cuda":
            torch.cuda.synchronize(device)
    except (RuntimeError, AssertionError):
        return True
    return isinstance(error, torch.AcceleratorError)


def free_memory(device: torch.device) -> None:
    """Release the GPU memory of earlier runs, including that of their CUDA graphs."""
    if device.type == "cuda":
        gc.collect()
        torch.cuda.empty_cache()


def rounds_to_tf32(device: torch.device) -> bool:
    """Check whether training in float32 rounds the operands of convolutions to TF32's 10 bits."""
    allowed = _CONVOLUTIONS.fp32_precision == "tf32" and "tf32" not in fast_paths.switched_off
    has_tf32 = device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8
    return has_tf32 and allowed


@contextmanager
def repeatable(device: torch.device, *, allow_tf32: bool = True) -> Iterator[None]:
    """Within this block, the same kind of GPU gives the same bits each time.

    An operation that cannot repeat only warns, so that a user's net still trains. In that mode,
    fused attention has an unrepeatable gradient, so training uses unfused attention.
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
            rounding = "tf32" if allow_tf32 and rounds_to_tf32(device) else "ieee"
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
