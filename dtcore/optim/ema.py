"""An exponential moving average of a net's weights, which starts equal to the weights."""

from torch.optim.swa_utils import get_ema_multi_avg_fn

from dtcore.networks import Network


class MovingAverage:
    def __init__(self, trained: Network, twin: Network, decay: float) -> None:
        """`twin` is another net with the same settings, which will hold the average."""
        self._trained = trained
        self._blend = get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
        weights = trained.state_dict()
        self.network = twin.to(next(trained.parameters()).device)
        self.network.load_state_dict(weights, strict=False)
        self._masks = {name for name, weight in weights.items() if not weight.isfinite().all()}

    def follow(self) -> None:
        """Average in the current weights and batch norm statistics. Copy counts and masks."""
        current = self._trained.state_dict()
        pairs = {}  # By address, so that a weight which layers share is averaged once.
        for name, average in self.network.state_dict().items():
            if average.is_floating_point() and name not in self._masks:
                pairs[average.data_ptr()] = average, current[name]
            else:
                average.copy_(current[name])
        averages, weights = zip(*pairs.values(), strict=True)
        self._blend(list(averages), list(weights), None)
