"""Adam and its variants, as torch has them."""

from typing import Annotated, Any

import torch

from dtcore.config import Settings
from dtcore.config.declaration import About
from dtcore.config.settings import Part

Groups = list[dict[str, Any]]
Beta1 = Annotated[
    float | None, About("`null` is the optimizer's own: 0.9 for Adam.", ge=0, lt=1, added=True)
]
Beta2 = Annotated[
    float | None, About("`null` is the optimizer's own: 0.999 for Adam.", ge=0, lt=1, added=True)
]
USUAL = {"beta1": 0.9, "beta2": 0.999}


class _Moments(Part):
    options: tuple[str, ...] = ("fused",)

    def __init__(self, groups: Groups, decay: float, beta1: Beta1 = None, beta2: Beta2 = None):
        given = zip((beta1, beta2), USUAL.values(), strict=True)
        arguments = dict.fromkeys(self.options, True) | {
            "betas": tuple(usual if beta is None else beta for beta, usual in given),
            "weight_decay": decay,
            "capturable": isinstance(groups[0].get("lr"), torch.Tensor),
        }
        super().__init__(groups, **arguments)  # type: ignore[call-arg]

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        return {name: None for name, usual in USUAL.items() if getattr(settings, name) == usual}


class Adam(_Moments, torch.optim.Adam):
    """Weight decay is added to the gradient."""


class AdamW(_Moments, torch.optim.AdamW):
    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, Any]:
        same = {} if settings.weight_decay else {"optimizer": "adam"}
        return super().values_in_id(settings) | same


class RAdam(_Moments, torch.optim.RAdam):
    options = ()
