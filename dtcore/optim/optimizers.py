"""Building a run's optimizer, and setting its rate."""

import copy
import inspect
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.networks import Network
from dtcore.optim.choices import arguments_of, changed_values, usual_values
from dtcore.optim.muon import Muon
from dtcore.plugins.classes import is_plugin, plugin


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
        return _users(settings, groups, saved)
    if on_gpu := device.type == "cuda":  # A recorded step can follow the rate only in a tensor.
        groups = [group | {"lr": torch.tensor(settings.lr, device=device)} for group in groups]
    given = _arguments(settings)
    optimizer: torch.optim.Optimizer
    match settings.optimizer:
        case "adam":
            optimizer = torch.optim.Adam(groups, **given, fused=True, capturable=on_gpu)
        case "adamw":
            optimizer = torch.optim.AdamW(groups, **given, fused=True, capturable=on_gpu)
        case "radam":
            optimizer = torch.optim.RAdam(groups, **given, capturable=on_gpu)
        case "muon":
            optimizer = Muon(groups, **given)
        case _:
            optimizer = torch.optim.SGD(groups, **given, fused=True)
    if saved:  # Its groups are of the device and the release that saved it.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": copy.deepcopy(saved["state"])})
    if "momentum" in given:  # Fused, SGD cannot start one later than another.
        for weight in network.parameters():
            optimizer.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
    return optimizer


def _users(
    settings: Settings, groups: list[dict[str, Any]], saved: dict[str, Any] | None
) -> torch.optim.Optimizer:
    """Some take one group only, and some keep state in their groups."""
    if not settings.lr_throttle:
        groups = [{"params": [w for group in groups for w in group["params"]], "divisor": 1}]
    groups = [group for group in groups if group["params"]]
    found, takes = plugin(settings.optimizer), arguments_of(settings.optimizer)
    given = _arguments(settings)
    if "betas" in given and "betas" not in takes:
        given |= zip(("beta1", "beta2"), given["betas"], strict=False)
    given = {name: v for name, v in (given | {"lr": settings.lr}).items() if name in takes}
    kind: Any = found.subclass_of(torch.optim.Optimizer)
    optimizer: torch.optim.Optimizer = kind(groups, **given, **found.arguments(settings.own))
    if saved:
        optimizer.load_state_dict(copy.deepcopy({n: saved[n] for n in optimizer.state_dict()}))
    return optimizer


def _arguments(settings: Settings) -> dict[str, Any]:
    values: dict[str, Any] = usual_values(settings.optimizer) | changed_values(settings)
    if betas := tuple(values.pop(name) for name in ("beta1", "beta2") if name in values):
        values["betas"] = betas
    return values | {"weight_decay": settings.weight_decay}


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
