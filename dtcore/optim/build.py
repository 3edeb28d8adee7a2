"""Builds a run's optimizer, and restores its state."""

import copy
import inspect
from typing import Any

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.config.parts import built_in_settings_of, part
from dtcore.networks import Network
from dtcore.optim.adapter import Adapter
from dtcore.plugins.classes import is_plugin


def build_optimizer(network: Network, settings: Settings) -> torch.optim.Optimizer:
    """Build an optimizer with a separate group for the weights that `lr_throttle` slows."""
    recurrent, names = network.recurrent_parameters(), {w: n for n, w in network.named_parameters()}
    throttled = set(recurrent)
    by_group = [[weight for weight in names if weight not in throttled], recurrent]
    if is_plugin(settings.optimizer):
        if not settings.lr_throttle:  # Some optimizers take only one group.
            by_group = [by_group[0] + by_group[1]]
        named = [{"params": ws, "param_names": [names[w] for w in ws]} for ws in by_group if ws]
        return adapter_for(settings).build(named)

    device = next(network.parameters()).device
    groups: list[dict[str, Any]] = [{"params": weights, "lr": settings.lr} for weights in by_group]
    if device.type == "cuda":  # A CUDA graph sees a new learning rate only in a tensor.
        groups = [group | {"lr": torch.tensor(settings.lr, device=device)} for group in groups]
    optimizer_class = part("optimizer", settings.optimizer)
    arguments = _arguments(optimizer_class, settings)
    optimizer: torch.optim.Optimizer = optimizer_class(groups, settings.weight_decay, **arguments)
    return optimizer


def restore_optimizer(
    optimizer: torch.optim.Optimizer, settings: Settings, saved: dict[str, Any]
) -> None:
    fresh = optimizer.state_dict()
    if is_plugin(settings.optimizer):  # It may keep state anywhere, such as in its groups.
        stored = copy.deepcopy({key: value for key, value in saved.items() if key in fresh})
        _load_into_same_groups(optimizer, fresh | stored)
        return
    # The saved groups may be for another device.
    optimizer.load_state_dict(fresh | {"state": fresh["state"] | copy.deepcopy(saved["state"])})
    for weight, state in optimizer.state.items():
        for name, value in state.items():  # A fused kernel trusts that all are laid out alike.
            if isinstance(value, Tensor) and value.dim() > 1 and value.shape == weight.shape:
                state[name] = torch.empty_like(weight).copy_(value)


def _load_into_same_groups(optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    """torch replaces the groups as it loads, though an optimizer may share or hold on to them."""
    groups = optimizer.param_groups
    inner = [
        value for value in vars(optimizer).values() if isinstance(value, torch.optim.Optimizer)
    ]
    sharing = [holder for holder in (*inner, optimizer) if holder.param_groups is groups]
    optimizer.load_state_dict(state)
    for holder in sharing:
        if holder.param_groups is not groups:
            for group, loaded in zip(groups, holder.param_groups, strict=True):
                group.update(loaded)
            holder.param_groups = groups


def adapter_for(settings: Settings) -> Adapter:
    return Adapter(settings, **_arguments(Adapter, settings))


def _arguments(optimizer_class: type, settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in built_in_settings_of(optimizer_class)}


def needs_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Return whether the optimizer computes the loss again during a step, as L-BFGS does."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty
