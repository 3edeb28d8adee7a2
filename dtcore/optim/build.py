"""Builds a run's optimizer, and sets its learning rate."""

import copy
import inspect
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.config.parts import built_in_settings_of, part
from dtcore.networks import Network
from dtcore.optim.adapter import Adapter
from dtcore.plugins.classes import is_plugin


def build_optimizer(
    network: Network, settings: Settings, saved: dict[str, Any] | None = None
) -> torch.optim.Optimizer:
    """Build an optimizer with a separate group for the weights that `lr_throttle` slows."""
    recurrent = network.recurrent_parameters()
    throttled = set(recurrent)
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in throttled], "divisor": 1},
        {"params": recurrent, "divisor": settings.max_iters if settings.lr_throttle else 1},
    ]
    if is_plugin(settings.optimizer):
        optimizer = adapter_for(settings).build(groups)
        keys_to_restore = list(optimizer.state_dict())  # Some keep state in their groups.
    else:
        device = next(network.parameters()).device
        if device.type == "cuda":  # A CUDA graph sees a new learning rate only in a tensor.
            groups = [group | {"lr": torch.tensor(settings.lr, device=device)} for group in groups]
        optimizer_class = part("optimizer", settings.optimizer)
        arguments = _arguments(optimizer_class, settings)
        optimizer = optimizer_class(groups, settings.weight_decay, **arguments)
        keys_to_restore = ["state"]  # The saved groups may be for another device.
    if saved:
        fresh = optimizer.state_dict()
        stored = copy.deepcopy({key: saved[key] for key in keys_to_restore})
        optimizer.load_state_dict(fresh | stored | {"state": fresh["state"] | stored["state"]})
    return optimizer


def adapter_for(settings: Settings) -> Adapter:
    return Adapter(settings, **_arguments(Adapter, settings))


def _arguments(optimizer_class: type, settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in built_in_settings_of(optimizer_class)}


def needs_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Return whether the optimizer computes the loss again during a step, as L-BFGS does."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def set_learning_rate(optimizer: torch.optim.Optimizer, lr: float) -> None:
    for group in optimizer.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(lr / group["divisor"])
        else:
            group["lr"] = lr / group["divisor"]
