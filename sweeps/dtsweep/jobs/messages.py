"""What the driver hands to a worker, what comes back, and where jobs come from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dtcore.config import Settings
from dtcore.data import Selection, all_selections
from dtcore.plugins.sources import Sources
from dtcore.problems.base import Rows
from dtcore.results.records import Epoch
from dtsweep.seen.unseen import Seen
from dtsweep.store.records import EvaluationResult, Measurement, ProbeResult, Resources, RunRecord
from dtsweep.store.scores import Cost, Metric, Score

Bytes = NDArray[np.uint8]
"""Ray moves an array between processes without copying it."""
SharedRows = Callable[[], Rows]
"""Fetches a data set to the node that calls it, unless it is there already."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """One Ray trial: a run of a grid, or all the seeds of a search's sample."""

    label: str
    runs: dict[str, Settings] = field(repr=False)
    """By run id."""
    measurements: tuple[Measurement, ...] = field(repr=False)
    """A sample's are its objective, at each size."""
    resources: Resources = field(repr=False)
    rungs: tuple[int, ...] = field(default=(), repr=False)
    """After these many epochs the objective is reported, and the job may be pruned."""
    trains: bool = True
    metric: Metric = "final"
    cost: Cost | None = None
    keep_epochs: tuple[int, ...] = ()
    """Beside those that its measurements need."""

    def epochs_read(self, run_id: str, made: Container[str | None] = ()) -> set[int]:
        """The epochs before a run's last that its measurements need, apart from those `made`."""
        wanted = (each.checkpoint for each in self.measurements if each.id not in made)
        return {n for n in wanted if isinstance(n, int) and n < self.runs[run_id].epochs}

    def selections(self) -> list[Selection]:
        training = all_selections(next(iter(self.runs.values()))) if self.trains else ()
        return [*training, *(each.selection for each in self.measurements)]


@dataclass(frozen=True, repr=False)
class WorkerSetup:
    """What every worker is told besides its job."""

    commit: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """The driver's."""
    code: Mapping[str, Sources] = field(default_factory=dict)
    """The files of each class and function of the user's."""
    has_terminal: bool = False
    """Whether a user's code may print to it, and stop at a breakpoint."""


class File(NamedTuple):
    content: Bytes
    path: str
    """On the driver's machine."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Stored:
    """The driver's answer to a worker that asks for a run: all that it needs to go on with it."""

    checkpoint: File | None
    shorter: File | None = None
    """The checkpoint of a run with fewer epochs that this one can go on from, if it is further."""
    parent: File | None = None
    record: RunRecord | None
    kept: Mapping[int, File] = field(default_factory=dict)
    """The weights of the numbered epochs that measurements still need."""
    unkept: tuple[int, ...] = ()
    """The epochs whose weights are wanted, and not stored."""
    measured: Mapping[str | None, Score | None]
    """The ids of the job's measurements that exist, with the scores of the evaluations."""
    rows: Mapping[Selection, SharedRows]
    seen: Mapping[str | None, Seen]
    """By the ids of the evaluations still to make that may repeat what the run has met."""


@dataclass(frozen=True, eq=False, repr=False)
class Saved:
    """A run's new state. Without a checkpoint, only its record had to be made again."""

    record: RunRecord
    checkpoint: Bytes | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    """What a user's code has read as it trained, apart from what is in the run's id."""


@dataclass(frozen=True, eq=False, repr=False)
class KeptEpoch:
    epochs: int
    checkpoint: Bytes


class Printed(NamedTuple):
    """What was printed, and the warnings, while a worker had a run."""

    run_id: str
    lines: list[str]


@dataclass(frozen=True, kw_only=True)
class Event:
    """What a worker tells the driver after each step of a job."""

    kind: Literal[
        "asking",  # For a run. The answer is `Stored`, or None while another sweep has it.
        "waiting",
        "started",
        "epoch",
        "evaluating",
        "keeping",
        "rung",
        "done",
        "diverged",
        "failed",
        "unfit",  # The worker has imported other code, so the job must go on in another.
    ]
    run_id: str | None = None
    node: str | None = None
    epochs_done: int = 0
    epoch: Epoch | None = None
    score: Score | None = None
    """Over the seeds and the evaluations: at a rung, and when done."""
    message: str = ""
    """The error, or what is being evaluated."""
    warnings: tuple[str, ...] = ()
    traceback: str = ""
    keep: Saved | KeptEpoch | EvaluationResult | ProbeResult | None = None
    """What the driver is to store."""
    log: tuple[str, ...] = ()
    """Lines for the run's log."""
    printed: Printed | None = None
    spoiled: bool = False
    """Whether the worker's process is of no more use, as when its device has failed."""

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

    @property
    @abstractmethod
    def at_once(self) -> int:
        """The most of its jobs that may run at the same time."""

    def hear(self, job: Job, event: Event) -> bool:
        """Whether the job should go on."""
        return True
