"""What the driver hands to a worker, what comes back, and where jobs come from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from dtcore.config import Settings
from dtcore.data import Selection, training_selections
from dtcore.plugins.sources import Sources
from dtcore.results import Epoch
from dtsweep.store.folders import Folders
from dtsweep.store.records import Measurement, Resources, Score


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One Ray trial: a run of a grid, or all the seeds of a search's sample."""

    label: str
    runs: dict[str, Settings] = field(repr=False)
    """By run id."""
    measurements: tuple[Measurement, ...] = field(repr=False)
    """A sample's first is its objective."""
    resources: Resources = field(repr=False)
    rungs: tuple[int, ...] = field(default=(), repr=False)
    """After these many epochs the first evaluation is reported, and the job may be pruned."""
    trains: bool = True

    def selections(self) -> list[Selection]:
        training = training_selections(next(iter(self.runs.values()))) if self.trains else ()
        return [*training, *(each.selection for each in self.measurements)]


@dataclass(frozen=True, repr=False)
class WorkerSetup:
    """What every worker is told besides its job."""

    folders: Folders
    commit: str | None = None
    sources: Sources = ()
    classes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Event:
    """What a worker tells the driver after each step of a job."""

    kind: Literal["waiting", "started", "epoch", "evaluating", "rung", "done", "diverged", "failed"]
    run_id: str | None = None
    node: str | None = None
    epochs_done: int = 0
    epoch: Epoch | None = None
    score: Score | None = None
    """The first evaluation's, over the seeds: at a rung, and when done."""
    message: str = ""
    """The error, or what is being evaluated."""
    warnings: tuple[str, ...] = ()
    traceback: str = ""

    @property
    def is_last(self) -> bool:
        return self.kind in ("done", "diverged", "failed")


class JobSource(ABC):
    @abstractmethod
    def take(self) -> Job | None:
        """The next job, or None when there is none just now."""

    @property
    @abstractmethod
    def exhausted(self) -> bool:
        """Whether `take` will never have another."""

    def hear(self, job: Job, event: Event) -> bool:
        """Whether the job should go on."""
        return True
