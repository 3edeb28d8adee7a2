"""Tensors that say that they are on the GPU, and hold a tensor on the CPU."""

import warnings
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing

GPU, CPU = torch.device("cuda", 0), torch.device("cpu")
gpu = SimpleNamespace(tape=None, forbids_waiting=False)
"""`tape` is the graph that is being recorded, if any."""

CROSSING = {"copy_", "_to_copy"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
"""The indices of these operations may be on the CPU."""
WAITING = {"_local_scalar_dense", "nonzero", "equal", "masked_select", "_unique2", "_linalg_svd"}
WAITING |= {"bincount"}
UNORDERED = {"convolution_backward", "index_add", "index_add_"}
"""On a GPU, these add up in no fixed order unless torch is asked for repeatable algorithms."""
NEVER_REPEATABLE = {"_adaptive_avg_pool2d_backward"}


def mapped(change, tree):
    if isinstance(tree, torch.Tensor):
        return change(tree)
    if type(tree) in (list, tuple):
        return type(tree)(mapped(change, item) for item in tree)
    if isinstance(tree, dict):
        return {name: mapped(change, item) for name, item in tree.items()}
    return tree


def leaves(tree):
    tensors = []
    mapped(tensors.append, tree)
    return tensors


def wait(what):
    if gpu.tape is not None:
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")
    if gpu.forbids_waiting:
        raise RuntimeError(f"called a synchronizing CUDA operation: {what}")


class OnGpu(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        shape = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        tensor = cls._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device=GPU, **shape)
        tensor.held = held
        return tensor

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"OnGpu({self.held})"

    def data_ptr(self):
        return self.held.data_ptr()

    def tolist(self):
        wait("tolist")
        return self.held.tolist()

    def new_tensor(self, *args, **kwargs):
        return self.held.new_tensor(*args, **kwargs).to(GPU)

    def __deepcopy__(self, memo):
        return OnGpu(self.held.clone()).requires_grad_(self.requires_grad)

    def __reduce_ex__(self, protocol):
        raise RuntimeError("A tensor was saved from the GPU, and would not load without one.")

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def compute(operation, args, kwargs):
    name, to_cpu = operation.overloadpacket.__name__, kwargs.get("device") == CPU
    _check(name, args, kwargs, to_cpu)
    plain, options = mapped(lambda tensor: getattr(tensor, "held", tensor), (args, kwargs))
    if "device" in options:
        options |= {"device": CPU, "pin_memory": False}
    changes = operation._schema.is_mutable
    if gpu.tape is not None and changes:
        gpu.tape.before_change(leaves((plain, options)))
    result = operation(*plain, **options)
    if gpu.tape is not None:
        gpu.tape.add(operation, plain, options, leaves(result))
    if name in UNORDERED and not _repeats(name):
        result = mapped(lambda t: t.mul_(1 + 1e-6 * torch.Generator().seed() / 2**64), result)
    if to_cpu:
        return result
    if operation.is_view or torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, mapped(OnGpu, result))
    given = {id(getattr(t, "held", t)): t for t in leaves((args, kwargs)) if changes}
    return mapped(lambda t: given[id(t)] if id(t) in given else OnGpu(t), result)


def _repeats(name):
    timed = name == "convolution_backward" and torch.backends.cudnn.benchmark
    return torch.are_deterministic_algorithms_enabled() and not timed


def _check(name, args, kwargs, to_cpu):
    strays = [tensor for tensor in leaves((args, kwargs)) if not tensor.is_cuda]
    if name in INDEXING:
        if any(tensor is not None and tensor.dtype == torch.bool for tensor in args[1]):
            wait("indexing by a mask")
        strays = [tensor for tensor in leaves((args[0], args[2:])) if not tensor.is_cuda]
    if name in CROSSING:
        if (strays or to_cpu) and not (kwargs.get("non_blocking") or args[2:3] == (True,)):
            wait("a copy between the CPU and the GPU")
    elif any(tensor.dim() for tensor in strays):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} has two")
    if name in WAITING:
        wait(name)
    if name in NEVER_REPEATABLE and torch.are_deterministic_algorithms_enabled():
        message = f"{name} does not have a deterministic implementation, but"
        if not torch.is_deterministic_algorithms_warn_only_enabled():
            raise RuntimeError(message)
        warnings.warn(message, stacklevel=1)
