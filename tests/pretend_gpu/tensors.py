"""Tensors that say that they are on the card, and hold a tensor on the CPU."""

import warnings
from types import SimpleNamespace

import torch
from torch.utils._python_dispatch import return_and_correct_aliasing

CARD, CPU = torch.device("cuda", 0), torch.device("cpu")
card = SimpleNamespace(tape=None, forbids_waiting=False)
"""`tape` is that of the graph which is being recorded."""

CROSSING = {"copy_", "_to_copy"}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
"""Their indices may be on the CPU."""
WAITING = {"_local_scalar_dense", "nonzero", "equal", "masked_select", "_unique2", "_linalg_svd"}
UNORDERED = {"convolution_backward", "index_add", "index_add_"}
"""On a card, they add up in no fixed order unless torch is asked for repeatable algorithms."""
NEVER_REPEATABLE = {"_adaptive_avg_pool2d_backward"}


def mapped(change, tree):
    if isinstance(tree, torch.Tensor):
        return change(tree)
    if type(tree) in (list, tuple):
        return type(tree)(mapped(change, each) for each in tree)
    if isinstance(tree, dict):
        return {name: mapped(change, each) for name, each in tree.items()}
    return tree


def leaves(tree):
    found = []
    mapped(found.append, tree)
    return found


def wait(what):
    if card.tape is not None:
        raise RuntimeError(f"CUDA error: operation not permitted when stream is capturing ({what})")
    if card.forbids_waiting:
        raise RuntimeError(f"called a synchronizing CUDA operation: {what}")


class OnCard(torch.Tensor):
    @staticmethod
    def __new__(cls, held):
        shape = {"strides": held.stride(), "storage_offset": held.storage_offset()}
        own = cls._make_wrapper_subclass(cls, held.shape, dtype=held.dtype, device=CARD, **shape)
        own.held = held
        return own

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __repr__(self):
        return f"OnCard({self.held})"

    def data_ptr(self):
        return self.held.data_ptr()

    def tolist(self):
        wait("tolist")
        return self.held.tolist()

    def new_tensor(self, *args, **kwargs):
        return self.held.new_tensor(*args, **kwargs).to(CARD)

    def __deepcopy__(self, memo):
        return OnCard(self.held.clone()).requires_grad_(self.requires_grad)

    def __reduce_ex__(self, protocol):
        raise RuntimeError("A tensor was saved from the card, and would not load without one.")

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return compute(operation, args, kwargs or {})


def compute(operation, args, kwargs):
    name, to_cpu = operation.overloadpacket.__name__, kwargs.get("device") == CPU
    _check(name, args, kwargs, to_cpu)
    plain, options = mapped(lambda each: getattr(each, "held", each), (args, kwargs))
    if "device" in options:
        options |= {"device": CPU, "pin_memory": False}
    changes = operation._schema.is_mutable
    if card.tape is not None and changes:
        card.tape.before_change(leaves((plain, options)))
    result = operation(*plain, **options)
    if card.tape is not None:
        card.tape.add(operation, plain, options, leaves(result))
    if name in UNORDERED and not _repeats(name):
        result = mapped(lambda own: own.mul_(1 + 1e-6 * torch.Generator().seed() / 2**64), result)
    if to_cpu:
        return result
    if operation.is_view or torch.Tag.inplace_view in operation.tags:
        return return_and_correct_aliasing(operation, args, kwargs, mapped(OnCard, result))
    given = {id(getattr(own, "held", own)): own for own in leaves((args, kwargs)) if changes}
    return mapped(lambda own: given[id(own)] if id(own) in given else OnCard(own), result)


def _repeats(name):
    timed = name == "convolution_backward" and torch.backends.cudnn.benchmark
    return torch.are_deterministic_algorithms_enabled() and not timed


def _check(name, args, kwargs, to_cpu):
    strays = [each for each in leaves((args, kwargs)) if not each.is_cuda]
    if name in INDEXING:
        if any(each is not None and each.dtype == torch.bool for each in args[1]):
            wait("indexing by a mask")
        strays = [each for each in leaves((args[0], args[2:])) if not each.is_cuda]
    if name in CROSSING:
        if (strays or to_cpu) and not (kwargs.get("non_blocking") or args[2:3] == (True,)):
            wait("a copy between the CPU and the card")
    elif any(each.dim() for each in strays):
        raise RuntimeError(f"Expected all tensors to be on the same device, but {name} has two")
    if name in WAITING:
        wait(name)
    if name in NEVER_REPEATABLE and torch.are_deterministic_algorithms_enabled():
        warnings.warn(f"{name} does not have a deterministic implementation, but", stacklevel=1)
