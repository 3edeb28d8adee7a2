"""Adam-atan2 (Everett et al. 2024, arXiv 2407.05872), with which HRM and TRM are trained.

It is AdamW with `atan2(m, sqrt(v))` in place of `m / (sqrt(v) + epsilon)`. So a step is bounded,
and does not depend on the scale of the gradient, however small that is.
"""

import torch

from dtcore.config import Settings
from dtcore.config.settings import Part
from dtcore.optim.adam import Beta1, Beta2, Groups, betas, betas_in_id


class AdamAtan2(Part, torch.optim.Optimizer):
    def __init__(self, groups: Groups, decay: float, beta1: Beta1 = None, beta2: Beta2 = None):
        super().__init__(groups, {"lr": 0.0, "weight_decay": decay})
        self.beta1, self.beta2 = betas(beta1, beta2)

    @classmethod
    def values_in_id(cls, settings: Settings) -> dict[str, None]:
        return betas_in_id(settings)

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in (p for p in group["params"] if p.grad is not None):
                weight, gradient = _as_real(parameter), _as_real(parameter.grad)
                if not (state := self.state[parameter]):
                    state["step"] = weight.new_zeros((), dtype=torch.float32)
                    state["exp_avg"] = torch.zeros_like(parameter)
                    state["exp_avg_sq"] = torch.zeros_like(parameter)
                count = state["step"].add_(1)
                mean = _as_real(state["exp_avg"]).lerp_(gradient, 1 - self.beta1)
                square = _as_real(state["exp_avg_sq"]).lerp_(gradient.square(), 1 - self.beta2)
                root = (square / (1 - self.beta2**count)).sqrt_()
                change = torch.atan2(mean / (1 - self.beta1**count), root)
                weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(group["lr"] * change)


def _as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor
