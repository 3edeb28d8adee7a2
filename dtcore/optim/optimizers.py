"""Building a run's optimizer, and setting its rate."""

import copy
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.networks import Network
from dtcore.optim.muon import Muon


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
    if on_gpu := device.type == "cuda":  # A recorded step can follow the rate only in a tensor.
        groups = [group | {"lr": torch.tensor(settings.lr, device=device)} for group in groups]
    decay = settings.weight_decay
    optimizer: torch.optim.Optimizer
    match settings.optimizer:
        case "adam":
            optimizer = torch.optim.Adam(groups, weight_decay=decay, fused=True, capturable=on_gpu)
        case "adamw":
            optimizer = torch.optim.AdamW(groups, weight_decay=decay, fused=True, capturable=on_gpu)
        case "radam":
            optimizer = torch.optim.RAdam(groups, weight_decay=decay, capturable=on_gpu)
        case "muon":
            optimizer = Muon(groups, weight_decay=decay)
        case "sgd":
            optimizer = torch.optim.SGD(groups, momentum=0.9, weight_decay=decay, fused=True)
    if saved:  # Its groups are of the device and the release that saved it.
        optimizer.load_state_dict(optimizer.state_dict() | {"state": copy.deepcopy(saved["state"])})
    if settings.optimizer in ("sgd", "muon"):  # Fused, SGD cannot start one later than another.
        for weight in network.parameters():
            optimizer.state[weight].setdefault("momentum_buffer", torch.zeros_like(weight))
    return optimizer


def set_rate(optimizer: torch.optim.Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        if isinstance(group["lr"], torch.Tensor):
            group["lr"].fill_(rate / group["divisor"])
        else:
            group["lr"] = rate / group["divisor"]
