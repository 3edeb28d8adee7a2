"""An exponential moving average of a net's weights, which starts equal to the weights."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from dtcore.networks.state_dicts import can_be_averaged


class MovingAverage:
    """Averages the weights, and buffers such as batch norm's. Counts are left alone."""

    def __init__(self, network: nn.Module, decay: float) -> None:
        self._network = network
        self._blend = get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
        self.averages: dict[str, Tensor] = {}
        self._pairs()

    @torch.no_grad()
    def follow(self) -> None:
        pairs = self._pairs()
        self._blend([average for average, _ in pairs], [weight for _, weight in pairs], None)
        for average, weight in pairs:
            if not weight.requires_grad:  # A mask's infinities cannot be averaged, and are copied.
                average.copy_(average.where(average.isfinite(), weight))

    @contextmanager
    def in_the_net(self) -> Iterator[None]:
        """Within this block, the net has the averages in place of its weights."""
        pairs = [(average, weight.detach()) for average, weight in self._pairs()]
        trained = [weight.clone() for _, weight in pairs]
        # A spectral norm's vectors have the length 1, which their average lacks.
        buffers = (b for name, b in self._network.named_buffers() if name.endswith(("_u", "_v")))
        unit_vectors = [b for b in buffers if can_be_averaged(b) and abs(b.norm() - 1) < 1e-3]
        for average, weight in pairs:
            weight.copy_(average)
        for vector in unit_vectors:
            vector.div_(vector.norm())
        yield
        for (average, weight), value in zip(pairs, trained, strict=True):
            average.copy_(weight)  # A test may change a weight, and a resumed run starts from that.
            weight.copy_(value)

    def _pairs(self) -> list[tuple[Tensor, Tensor]]:
        """Pair each average with its tensor. A buffer that is new or has grown starts afresh."""
        weights = {name: weight for name, weight in self._weights() if can_be_averaged(weight)}
        for name, weight in weights.items():
            if name not in self.averages or self.averages[name].shape != weight.shape:
                self.averages[name] = weight.detach().clone()
        return [(self.averages[name], weight) for name, weight in weights.items()]

    def _weights(self) -> Iterator[tuple[str, Tensor]]:
        """Yield the parameters and the persistent buffers. One that layers share comes once."""
        yield from self._network.named_parameters()
        for name, buffer in self._network.named_buffers():
            prefix, _, key = name.rpartition(".")
            if key not in self._network.get_submodule(prefix)._non_persistent_buffers_set:
                yield name, buffer
