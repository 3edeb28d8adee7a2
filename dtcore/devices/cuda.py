"""Using a GPU: whether torch can, and cleaning up after a run."""

import gc
import os
import subprocess
from functools import cache

import torch

LEAST_FREE_BYTES = 2**29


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


def is_full(index: int) -> bool:
    """Check whether other programs have left the GPU too little memory for any run."""
    try:
        free, _ = torch.cuda.mem_get_info(index)
    except (RuntimeError, AssertionError) as error:
        return _is_busy(error)
    return free + torch.cuda.memory_reserved(index) < LEAST_FREE_BYTES


def _is_busy(error: Exception) -> bool:
    return "out of memory" in str(error) or "busy or unavailable" in str(error)


def why_gpu_is_unusable(index: int = 0) -> str:
    """Return why torch cannot use the GPU and what to do about it, or "" if it can."""
    try:
        torch.ones(2, device=torch.device("cuda", index)).sum().item()
    except (RuntimeError, AssertionError) as error:  # A build without CUDA raises the second.
        if _is_busy(error):
            return "Another program has taken its memory. Wait for that to end, or use another GPU."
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
