"""What training may change in a net's modules, but their state dict leaves out.

That is each module's mode, which weights are frozen, and the buffers that are not persistent.
"""

from typing import Any

import torch
from torch import Tensor, nn

from dtcore.networks.state_dicts import copied_to_cpu


class ModuleState:
    def __init__(self, network: nn.Module, saved: dict[str, Any]) -> None:
        """Record a newly built net, and then restore `saved`."""
        self._network = network
        self._as_built = copied_to_cpu(self._present())
        device = next(network.parameters()).device
        for key, value in saved.items():
            kind, _, path = key.partition(" ")
            if kind == "training":
                network.get_submodule(path).training = value
            elif kind == "requires_grad":
                network.get_parameter(path).requires_grad = value
            else:
                prefix, _, name = path.rpartition(".")
                buffer = None if value is None else value.to(device, copy=True)
                network.get_submodule(prefix).register_buffer(name, buffer, persistent=False)

    def state_dict(self) -> dict[str, Any]:
        present: dict[str, Any] = copied_to_cpu(self._present())
        return {k: v for k, v in present.items() if not _same(v, self._as_built.get(k, ...))}

    def _present(self) -> dict[str, Any]:
        state: dict[str, Any] = {}
        for prefix, module in self._network.named_modules():
            state[f"training {prefix}"] = module.training
            for name in module._non_persistent_buffers_set & module._buffers.keys():
                state[f"buffer {prefix}.{name}"] = module._buffers[name]
        for name, weight in self._network.named_parameters():
            state[f"requires_grad {name}"] = weight.requires_grad
        return state


def _same(one: object, other: object) -> bool:
    if isinstance(one, Tensor) and isinstance(other, Tensor):
        return one.dtype == other.dtype and torch.equal(one.to_dense(), other.to_dense())
    return one is other
