"""Building a run's optimizer, and setting its rate."""

import copy
import inspect
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.config.parts import our_settings, part
from dtcore.networks import Network
from dtcore.optim.adapter import Adapter
from dtcore.plugins.classes import is_plugin


def build_optimizer(
    network: Network, settings: Settings, saved: dict[str, Any] | None = None
) -> torch.optim.Optimizer:
    """An optimizer with a group for the recurrent block, which `lr_throttle` slows."""
    recurrent = network.recurrent_parameters()
    in_block, device = set(recurrent), next(network.parameters()).device
    groups: list[dict[str, Any]] = [
        {"params": [p for p in network.parameters() if p not in in_block], "divisor": 1},
        {"params": recurrent, "divisor": settings.max_iters if settings.lr_throttle else 1},
    ]
    if is_plugin(settings.optimizer):
        optimizer = adapter_for(settings).build(groups)
        kept = list(optimizer.state_dict())  # Some keep state in their groups.
    else:
        if device.type == "cuda":  # A recorded step can follow the rate only in a tensor.
            groups = [group | {"lr": torch.tensor(settings.lr, device=device)} for group in groups]
        kind, kept = part("optimizer", settings.optimizer), ["state"]  # Groups are of one device.
        optimizer = kind(groups, settings.weight_decay, **_values(kind, settings))
    if saved:
        fresh, stored = optimizer.state_dict(), copy.deepcopy({n: saved[n] for n in kept})
        optimizer.load_state_dict(fresh | stored | {"state": fresh["state"] | stored["state"]})
    return optimizer


def adapter_for(settings: Settings) -> Adapter:
    return Adapter(settings, **_values(Adapter, settings))


def _values(kind: type, settings: Settings) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in our_settings(kind)}


def needs_closure(optimizer: torch.optim.Optimizer) -> bool:
    """Whether it works out the loss again during a step, as L-BFGS does."""
    closure = inspect.signature(optimizer.step).parameters.get("closure")
    return closure is not None and closure.default is closure.empty


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(rate / group["divisor"])
        else:
            group["lr"] = rate / group["divisor"]
