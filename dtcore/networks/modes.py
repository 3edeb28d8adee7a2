"""Training and evaluation modes. A part that a net has put in `eval()` itself stays there."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


def start_training(network: nn.Module) -> None:
    """Call `train()`, which a class may override, and leave its frozen parts as they were."""
    frozen = [module for module in network.modules() if network.training and not module.training]
    network.train()
    for module in frozen:
        module.training = False


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Call `eval()`, and afterwards give every module the mode that it had."""
    modes = {module: module.training for module in network.modules()}
    network.eval()
    try:
        yield
    finally:
        network.train(modes[network])
        for module, mode in modes.items():
            module.training = mode
