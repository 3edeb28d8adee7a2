"""Adam and its variants, from torch."""

from typing import Annotated, Any

import torch

from dtcore.config import Settings
from dtcore.config.declaration import About
from dtcore.config.settings import Part
from dtcore.optim.sgd import can_be_fused

Groups = list[dict[str, Any]]
Beta1 = Annotated[
    float | None, About("`null` is the optimizer's own: 0.9 for Adam.", ge=0, lt=1, added=True)
]
Beta2 = Annotated[
    float | None, About("`null` is the optimizer's own: 0.999 for Adam.", ge=0, lt=1, added=True)
]
DEFAULTS = {"beta1": 0.9, "beta2": 0.999}


def betas(beta1: float | None, beta2: float | None) -> tuple[float, float]:
    return (
        DEFAULTS["beta1"] if beta1 is None else beta1,
        DEFAULTS["beta2"] if beta2 is None else beta2,
    )


def betas_in_id(settings: Settings) -> dict[str, Any]:
    """A beta that is stated at its default gives the same id as `null`."""
    return {name: None for name, beta in DEFAULTS.items() if getattr(settings, name) == beta}


class _AdamFamily(Part):
    has_fused_kernel = True

    def __init__(self, groups: Groups, decay: float, beta1: Beta1 = None, beta2: Beta2 = None):
        arguments = {"betas": betas(beta1, beta2), "weight_decay": decay}
        arguments["capturable"] = isinstance(groups[0].get("lr"), torch.Tensor)
        if self.has_fused_kernel and can_be_fused(groups):
            arguments["fused"] = True
        super().__init__(groups, **arguments)  # type: ignore[call-arg]

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return betas_in_id(settings)


class Adam(_AdamFamily, torch.optim.Adam):
    """Weight decay is added to the gradient."""


class AdamW(_AdamFamily, torch.optim.AdamW):
    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        as_adam = {} if settings.weight_decay else {"optimizer": "adam"}  # Only the decay differs.
        return super().values_in_id(settings) | as_adam


class RAdam(_AdamFamily, torch.optim.RAdam):
    has_fused_kernel = False
