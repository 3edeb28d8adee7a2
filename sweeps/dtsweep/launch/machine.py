"""The machine that a job runs on, and what a run records about it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from dtcore.config import Settings
from dtcore.devices.algorithms import rounds_to_tf32
from dtcore.devices.precision import Arithmetic, has_bfloat16
from dtsweep.jobs.messages import WorkerSetup
from dtsweep.launch.provenance import library_versions, version_warnings
from dtsweep.store.run_records import Segment
from dtsweep.store.store import now


@dataclass(frozen=True)
class Worker:
    """The node on which a job runs, and the threads and GPUs that it was assigned."""

    setup: WorkerSetup
    node: str
    threads: int
    gpus: tuple[str, ...] = ()
    import_code: Callable[..., None] = lambda names, alone=True: None
    """Imports a user's classes by name. In the driver's process, planning has imported them."""

    @property
    def device(self) -> torch.device:
        return torch.device("cuda" if self.gpus else "cpu")

    def segment(self, settings: Settings, precision: Arithmetic, first_epoch: int) -> Segment:
        """Return the record of a stretch of training that starts here and now."""
        warnings = version_warnings(self.node, library_versions(), self.setup.versions)
        if settings.precision == "bfloat16" and not has_bfloat16(self.device):
            cause = f"{self.node} has no bfloat16 in hardware, so it is slow."
            warnings.append(f"{cause} Use precision: auto.")
        uses_tf32 = precision == "float32" and rounds_to_tf32(self.device)
        return Segment(
            first_epoch=first_epoch,
            started=now(),
            node=self.node,
            device=self.device.type,
            gpus_assigned=self.gpus,
            threads=torch.get_num_threads(),
            precision="tf32" if uses_tf32 else precision,
            versions=library_versions(),
            commit=self.setup.commit,
            warnings=tuple(warnings),
        )
