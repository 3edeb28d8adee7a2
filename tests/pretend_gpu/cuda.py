"""Making torch believe in the GPU: kernels for new tensors, and what is used of `torch.cuda`."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
import warnings
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import torch

from tests.pretend_gpu.graphs import Graph
from tests.pretend_gpu.tensors import GPU, compute, gpu, wait

MAKERS = (
    "empty.memory_format",
    "empty_strided",
    "arange",
    "arange.start",
    "arange.start_step",
    "eye",
)
"""torch makes every other new tensor from these."""
_kernels = torch.library.Library("aten", "IMPL")


class Stream:
    def __init__(self, device=None):
        pass

    def wait_stream(self, other):
        pass


def install():
    ctypes.CDLL(str(_guard())).install()
    torch.autograd.set_multithreading_enabled(False)
    torch.__future__.set_overwrite_module_params_on_conversion(True)
    for name in MAKERS:
        packet, _, overload = name.partition(".")
        create = getattr(getattr(torch.ops.aten, packet), overload or "default")
        with warnings.catch_warnings(
            action="ignore"
        ):  # A build for CUDA has these kernels already.
            _kernels.impl(name, lambda *a, _create=create, **k: compute(_create, a, k), "CUDA")
    torch.Tensor.pin_memory = lambda tensor: tensor
    torch.tensor, torch.as_tensor = map(_through_the_cpu, (torch.tensor, torch.as_tensor))

    def set_sync_debug_mode(mode):
        gpu.forbids_waiting = mode == "error"

    constants = {
        **{"is_available": True, "device_count": int(os.environ["PRETEND_GPUS"])},
        **{"current_device": GPU.index, "get_device_name": "Pretend GPU"},
        **{"get_device_capability": (8, 0), "is_bf16_supported": True, "memory_reserved": 0},
        **{"is_tf32_supported": True, "set_device": None},
        "current_stream": Stream(),
        **{"stream": nullcontext(), "device": nullcontext()},
        **dict.fromkeys(("_lazy_init", "empty_cache", "graph_pool_handle", "manual_seed_all")),
    }
    vars(torch.cuda).update({name: _giving(value) for name, value in constants.items()})
    vars(torch.cuda).update(
        Stream=Stream,
        CUDAGraph=Graph,
        mem_get_info=_memory,
        set_sync_debug_mode=set_sync_debug_mode,
        synchronize=lambda device=None: wait("synchronize"),
        is_current_stream_capturing=lambda: gpu.tape is not None,
        default_generators=(torch.default_generator,),
        get_rng_state=lambda device=None: torch.get_rng_state(),
        set_rng_state=lambda state, device=None: torch.set_rng_state(state),
    )
    _gloo_for_nccl()
    torch.accelerator.current_accelerator = lambda *_, **__: torch.device("cuda")
    torch.accelerator.current_stream = _giving(SimpleNamespace(is_capturing=lambda: bool(gpu.tape)))


def _memory(device=None):
    """The GPU that `PRETEND_FULL_GPU` names has no free memory."""
    is_full = os.environ.get("PRETEND_FULL_GPU", "none") == os.environ.get("CUDA_VISIBLE_DEVICES")
    return 0 if is_full else 2**33, 2**33


def _gloo_for_nccl():
    start, all_reduce = torch.distributed.init_process_group, torch.distributed.all_reduce
    torch.distributed.init_process_group = lambda backend, **options: start("gloo", **options)
    torch.distributed.all_reduce = lambda tensor: all_reduce(getattr(tensor, "held", tensor))


def _through_the_cpu(make):
    """torch copies Python's numbers to a GPU without asking the tensor."""

    def made(data, *args, device=None, **kwargs):
        if device is None or torch.device(device).type != "cuda":
            return make(data, *args, device=device, **kwargs)
        return make(data, *args, **kwargs).to(device)

    return made


def _giving(value):
    return lambda *args, **kwargs: value


def _guard():
    """Compile `guard.cpp`, once for each build of torch."""
    source, root = Path(__file__).with_name("guard.cpp"), Path(torch.__file__).parent
    key = hashlib.sha256(f"{root}{torch.__version__}{source.read_text()}".encode()).hexdigest()
    if not (built := Path(tempfile.gettempdir(), f"pretend-gpu-{key[:16]}.so")).exists():
        partial = built.with_suffix(f".{os.getpid()}")
        flags = ["-std=c++20", "-shared", "-fPIC", f"-I{root}/include", f"-L{root}/lib"]
        subprocess.run(["c++", *flags, source, "-lc10", "-ltorch_cpu", "-o", partial], check=True)
        partial.replace(built)
    return built
