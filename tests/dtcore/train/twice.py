"""An optimizer that needs a closure. L-BFGS would magnify the rounding that tests allow for."""

import torch


class Twice(torch.optim.SGD):
    def step(self, closure):
        super().step()
        closure()
        super().step()
