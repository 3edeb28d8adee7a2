"""A job that a plan has yet to do, and its FLOPs."""

from dataclasses import dataclass, replace

from dtcore.config import Settings
from dtsweep.plan.estimate.cost import epoch_flops, measurement_flops
from dtsweep.store.measurements import Measurement
from dtsweep.store.sweep_records import Resources


@dataclass(frozen=True)
class Work:
    """What is left to do for one run, or is expected for one sample of a search."""

    settings: Settings
    resources: Resources
    epochs: float
    measurements: tuple[Measurement, ...]
    repeats: float = 1
    """How often the measurements are expected to be made."""

    def flops(self) -> float:
        settings = replace(self.settings, seed=0, init_from=None)  # So all seeds share one count.
        measuring = sum(measurement_flops(settings, test) for test in self.measurements)
        return self.epochs * epoch_flops(settings) + self.repeats * measuring
