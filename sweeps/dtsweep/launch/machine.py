"""Where a worker runs: its device, and what a run should record and be warned of there."""

from collections.abc import Callable
from dataclasses import dataclass, field

import torch

from dtcore.config import Settings
from dtcore.devices.cuda import rounds_to_tf32
from dtcore.devices.precision import Arithmetic, has_bfloat16
from dtsweep.jobs.messages import WorkerSetup
from dtsweep.launch.provenance import library_versions, other_versions
from dtsweep.store.records import Segment
from dtsweep.store.store import now


@dataclass(frozen=True)
class Worker:
    """The place where a job runs, with what it was assigned."""

    setup: WorkerSetup
    node: str
    threads: int
    gpus: tuple[str, ...] = ()
    admit: Callable[..., None] = field(default=lambda names, alone=True: None)
    """`shipping.admit`, with the sweep's code. The driver's own process has it all already."""

    @property
    def device(self) -> torch.device:
        # A trial that was assigned no GPU can still see them all.
        return torch.device("cuda" if self.gpus else "cpu")

    def warnings(self, settings: Settings) -> tuple[str, ...]:
        found = other_versions(self.node, library_versions(), self.setup.versions)
        if settings.precision == "bfloat16" and not has_bfloat16(self.device):
            found += [
                f"{self.node} has no bfloat16 in hardware, so it is slow. Use precision: auto."
            ]
        return tuple(found)

    def segment(self, settings: Settings, precision: Arithmetic, first_epoch: int) -> Segment:
        return Segment(
            first_epoch=first_epoch,
            started=now(),
            node=self.node,
            device=self.device.type,
            gpus_assigned=self.gpus,
            threads=torch.get_num_threads(),
            precision="tf32"
            if precision == "float32" and rounds_to_tf32(self.device)
            else precision,
            versions=library_versions(),
            commit=self.setup.commit,
            warnings=self.warnings(settings),
        )
