"""Copying and loading a state dict, which may hold any value and not only dense tensors."""

import copy
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, TypeGuard

import torch
from torch import Tensor, nn

COMPILED = "_orig_mod."
"""What `torch.compile` puts into the names of a module's weights."""


def copied_to_cpu(state: Any) -> Any:
    """Make a deep copy that takes no GPU memory, and loads on a machine without a GPU."""
    if isinstance(state, Tensor):
        return state.detach().to("cpu", copy=True)
    if isinstance(state, dict):
        return {name: copied_to_cpu(value) for name, value in state.items()}
    if type(state) in (list, tuple):
        return type(state)(map(copied_to_cpu, state))
    return copy.deepcopy(state)


def tensors_in(state: Any, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Yield the numbers of every tensor, however deep it lies, with the name of its entry."""
    if isinstance(state, Tensor) and state.layout == torch.strided:
        yield name, state
    elif isinstance(state, Tensor):
        yield name, state.to_sparse().coalesce().values()
    elif isinstance(state, Mapping):
        for key, value in state.items():
            yield from tensors_in(value, name or key)
    elif isinstance(state, list | tuple):
        for value in state:
            yield from tensors_in(value, name)


def can_be_averaged(value: object) -> TypeGuard[Tensor]:
    if not isinstance(value, Tensor) or value.layout != torch.strided:
        return False
    return value.is_floating_point() or value.is_complex()


def load_weights(
    module: nn.Module, weights: Mapping[str, Any], *, strict: bool = True
) -> list[str]:
    """Call `load_state_dict`, and return the missing names.

    A buffer may have had another shape, or have been None, and a part may have been compiled.
    """
    stored = {name.replace(COMPILED, ""): value for name, value in weights.items()}
    for prefix, owner in module.named_modules():
        for name, buffer in list(owner._buffers.items()):
            value = stored.get(f"{prefix}.{name}".lstrip(".").replace(COMPILED, ""))
            if isinstance(value, Tensor) and (buffer is None or buffer.shape != value.shape):
                device = next(module.parameters(), value).device
                owner._buffers[name] = value.to(device, copy=True)
    own = module.state_dict()
    names = {name.replace(COMPILED, ""): name for name in own}
    renamed = OrderedDict((names.get(name, name), value) for name, value in stored.items())
    vars(renamed).update(vars(own))  # Without their versions, some layers convert their weights.
    return list(module.load_state_dict(renamed, strict=strict).missing_keys)
