"""Checking that a fast path would skip nothing: no subclass's code, no hook and no tracer."""

from functools import partial
from typing import TypeGuard, TypeVar

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

Module = TypeVar("Module", bound=nn.Module)


class StandIn(partial[Tensor]):
    """A faster function that `torch_layers.py` gives a layer in place of its `forward`."""


def is_plain(module: nn.Module, kind: type[Module]) -> TypeGuard[Module]:
    """Check that calling the module runs that class's code alone, so it may be fused."""
    hooks = (module._forward_hooks, module._forward_pre_hooks, module._backward_hooks)
    is_replaced = "forward" in vars(module) and not isinstance(module.forward, StandIn)
    return type(module) is kind and not (any(hooks) or module._backward_pre_hooks or is_replaced)


def are_plain_tensors(*tensors: Tensor | None) -> bool:
    """Check for dense float32 on the CPU, with nothing that must see or change each operation."""
    is_watched = (
        torch.compiler.is_compiling()
        or torch._C._are_functorch_transforms_active()
        or torch._C._get_tracing_state()
        or forward_ad._current_level >= 0
        or torch.is_autocast_enabled("cpu")
    )
    return not is_watched and all(
        type(tensor) in (Tensor, nn.Parameter)
        and tensor.is_cpu
        and tensor.dtype == torch.float32
        and tensor.layout == torch.strided
        and not tensor.is_nested
        for tensor in tensors
        if tensor is not None
    )
