"""The learning rate of each of an optimizer's groups, which follows the run's in a fixed ratio."""

import math
from typing import Any

import torch
from torch import Tensor

from dtcore.config import Settings
from dtcore.networks import Network


class GroupRates:
    def __init__(
        self, optimizer: torch.optim.Optimizer, network: Network, settings: Settings
    ) -> None:
        """Note the rates of a new optimizer, before any schedule or checkpoint changes them."""
        self._optimizer, self._settings = optimizer, settings
        self._throttled = set(network.recurrent_parameters() if settings.lr_throttle else ())
        optimizer.param_groups[:] = [
            part for group in optimizer.param_groups for part in self._apart(group)
        ]
        self._factors = [self._factors_of(group) for group in optimizer.param_groups]

    def set(self, lr: float) -> None:
        """Give each group its share of the run's present rate."""
        groups = self._optimizer.param_groups
        self._factors += map(self._factors_of, groups[len(self._factors) :])
        for group, (ratio, divisor) in zip(groups, self._factors, strict=False):
            if isinstance(group.get("lr"), Tensor):
                group["lr"].fill_(lr * ratio / divisor)
            elif group.get("lr") is not None:  # Some optimizers choose their own.
                group["lr"] = lr * ratio / divisor

    def _factors_of(self, group: dict[str, Any]) -> tuple[float, int]:
        ratio = float(group.get("lr") or 0) / self._settings.lr
        is_throttled = any(weight in self._throttled for weight in group["params"])
        exact_ratio = 1.0 if math.isclose(ratio, 1, rel_tol=1e-6) else ratio  # A tensor rounds it.
        return exact_ratio, self._settings.max_iters if is_throttled else 1

    def _apart(self, group: dict[str, Any]) -> list[dict[str, Any]]:
        """Split a group in two if only some of its weights are throttled."""
        throttled = [weight in self._throttled for weight in group["params"]]
        if len(set(throttled)) < 2:
            return [group]

        def only(wanted: bool, key: str) -> list[Any]:
            return [x for x, flag in zip(group[key], throttled, strict=False) if flag == wanted]

        lists = group.keys() & {"params", "param_names"}
        return [group | {key: only(wanted, key) for key in lists} for wanted in (False, True)]
