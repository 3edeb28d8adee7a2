"""An exponential average of a net's weights, which starts as the weights themselves."""

from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from dtcore.networks import Network


class Average:
    def __init__(self, trained: Network, twin: Network, decay: float) -> None:
        """`twin` is another net of the same settings, which comes to hold the average."""
        self.trained, self._blend = trained, get_ema_multi_avg_fn(decay)  # type: ignore[no-untyped-call]
        self.network = twin.to(next(trained.parameters()).device)
        self.network.load_state_dict(weights := trained.state_dict(), strict=False)
        self._copied = {name for name, weight in weights.items() if not weight.isfinite().all()}

    def follow(self) -> None:
        """Statistics such as batch norm's are averaged too. Counts and masks are copied."""
        own, latest = self.network.state_dict(), self.trained.state_dict()
        real: dict[int, tuple[Tensor, Tensor]] = {}  # By address, as layers may share weights.
        for name, kept in own.items():
            if kept.is_floating_point() and name not in self._copied:
                real[kept.data_ptr()] = kept, latest[name]
            else:
                kept.copy_(latest[name])
        self._blend(*map(list, zip(*real.values(), strict=True)), None)
