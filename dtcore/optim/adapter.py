"""Passes a run's settings to an optimizer that is not built in, such as `torch.optim:NAdam`."""

import inspect
from typing import Any

import torch

from dtcore.config import Settings
from dtcore.config.declaration import SettingError
from dtcore.config.parts import part, user_arguments
from dtcore.config.settings import Part
from dtcore.optim.adam import Beta1, Beta2, Groups
from dtcore.optim.schedule_free import is_schedule_free
from dtcore.optim.sgd import Momentum

BETAS = ("beta1", "beta2")
OPTIONS = (*BETAS, "momentum")


class Adapter(Part):
    def __init__(
        self,
        settings: Settings,
        beta1: Beta1 = None,
        beta2: Beta2 = None,
        momentum: Momentum = None,
    ) -> None:
        self.settings, self.optimizer_class = settings, part("optimizer", settings.optimizer)
        accepted = _accepted_arguments(self.optimizer_class)
        if settings.weight_decay and "weight_decay" not in accepted:
            cause = f"is {settings.optimizer}, which takes no weight decay."
            raise SettingError("optimizer", f"{cause} Add `weight_decay: 0`.")
        if settings.ema and is_schedule_free(self.optimizer_class):
            cause = f"is set, but {settings.optimizer} has its own weights for tests."
            raise SettingError("ema", f"{cause} Remove it.")
        values = _option_defaults(settings)
        for name, value in zip(OPTIONS, (beta1, beta2, momentum), strict=True):
            if name in values and value is not None:
                values[name] = value
        if isinstance(betas := accepted.get("betas"), tuple):
            values["betas"] = (*(values[name] for name in BETAS if name in values), *betas[2:])
        values |= {"lr": settings.lr, "weight_decay": settings.weight_decay}
        self.arguments = {name: value for name, value in values.items() if name in accepted}

    def build(self, groups: Groups) -> torch.optim.Optimizer:
        arguments = self.arguments | user_arguments(self.settings.optimizer, self.settings)
        optimizer: torch.optim.Optimizer = self.optimizer_class(groups, **arguments)
        return optimizer

    @classmethod
    def unused_settings(cls, settings: Settings) -> dict[str, str]:
        unused = (name for name in OPTIONS if name not in _option_defaults(settings))
        return dict.fromkeys(unused, f"on the optimizer {settings.optimizer}")

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        defaults = _option_defaults(settings)
        return {name: None for name in defaults if getattr(settings, name) == defaults[name]}


def _option_defaults(settings: Settings) -> dict[str, Any]:
    """Return the optimizer's default for each of the `OPTIONS` that it accepts."""
    accepted = _accepted_arguments(part("optimizer", settings.optimizer))
    betas = accepted["betas"] if isinstance(accepted.get("betas"), tuple) else ()
    named = {name: accepted[name] for name in OPTIONS if name in accepted}
    return dict(zip(BETAS, betas, strict=False)) | named


def _accepted_arguments(optimizer_class: type) -> dict[str, Any]:
    """Return a class's arguments and defaults, including those that `**kwargs` passes to a base."""
    defaults: dict[str, Any] = {}
    for base in optimizer_class.__mro__:
        if init := vars(base).get("__init__"):
            parameters = inspect.signature(init).parameters.values()
            defaults = {parameter.name: parameter.default for parameter in parameters} | defaults
            if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters):
                break
    return defaults
