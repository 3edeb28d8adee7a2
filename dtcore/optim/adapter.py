"""Giving a run's settings to an optimizer that is torch's, a package's or the user's."""

import inspect
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.parts import own_arguments, part
from dtcore.config.settings import Part
from dtcore.optim.adam import Beta1, Beta2, Groups
from dtcore.optim.schedule_free import has_two_modes
from dtcore.optim.sgd import Momentum

NAMES = ("beta1", "beta2", "momentum")


class Adapter(Part):
    def __init__(
        self,
        settings: Settings,
        beta1: Beta1 = None,
        beta2: Beta2 = None,
        momentum: Momentum = None,
    ) -> None:
        self.settings, self.kind = settings, part("optimizer", settings.optimizer)
        takes, stated = (
            _arguments(self.kind),
            dict(zip(NAMES, (beta1, beta2, momentum), strict=True)),
        )
        if settings.weight_decay and "weight_decay" not in takes:
            cause = f"is {settings.optimizer}, which takes no weight decay."
            raise SettingError("optimizer", f"{cause} Add `weight_decay: 0`.")
        if settings.ema and has_two_modes(self.kind):
            raise SettingError(
                "ema", f"is set, but {settings.optimizer} has its own weights for tests. Remove it."
            )
        given = {n: v if stated[n] is None else stated[n] for n, v in _usual(settings).items()}
        if isinstance(betas := takes.get("betas"), tuple):
            given["betas"] = (*(given[name] for name in NAMES[:2] if name in given), *betas[2:])
        given |= {"lr": settings.lr, "weight_decay": settings.weight_decay}
        self.given = {name: value for name, value in given.items() if name in takes}

    def build(self, groups: Groups) -> torch.optim.Optimizer:
        """Some take one group only, so there are two only where their rates differ."""
        if not self.settings.lr_throttle:
            groups = [{"params": [w for group in groups for w in group["params"]], "divisor": 1}]
        own = own_arguments(self.settings.optimizer, self.settings)
        built: torch.optim.Optimizer = self.kind(
            [g for g in groups if g["params"]], **self.given | own
        )
        return built

    @classmethod
    def idle_settings(cls, settings: Settings) -> dict[str, str]:
        untaken = (name for name in NAMES if name not in _usual(settings))
        return dict.fromkeys(untaken, f"on the optimizer {settings.optimizer}")

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {n: None for n, usual in _usual(settings).items() if getattr(settings, n) == usual}


def _usual(settings: Settings) -> dict[str, Any]:
    """Those of `NAMES` that the optimizer takes, each with its own default."""
    takes = _arguments(part("optimizer", settings.optimizer))
    betas = takes["betas"] if isinstance(takes.get("betas"), tuple) else ()
    return dict(zip(NAMES[:2], betas, strict=False)) | {n: takes[n] for n in NAMES if n in takes}


def _arguments(kind: type) -> dict[str, Any]:
    """What a class takes, with what it hands on to its bases through `**`, and the defaults."""
    found: dict[str, Any] = {}
    for base in (each for each in kind.__mro__ if "__init__" in vars(each)):
        own = inspect.signature(vars(base)["__init__"]).parameters
        found = {name: each.default for name, each in own.items()} | found
        if all(each.kind != each.VAR_KEYWORD for each in own.values()):
            break
    return found
