"""The protocol between the driver, which owns the store, and a worker, which never touches it.

The driver takes a `Job` from a `JobSource`, and sends it to a worker with a `WorkerSetup`. The
worker does one step of the job, sends back an `Event`, and waits until the driver has handled it.
For each run of the job:

    worker's event                  driver
    asking                          locks the run, and answers with `StoredRun`
    started, epoch, epoch, ...      shows progress, and saves a checkpoint if one is attached
    evaluating, keeping             saves the result; this pair comes once for each measurement

The job then ends with `done`, or earlier with `diverged`, `failed` or `unfit`. A search's job first
trains all its runs to each rung and sends `rung`, where the driver may prune it. A worker always
starts from what the driver has stored, so a job that is retried or resumed needs no special case.
"""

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
from dtsweep.seen.unseen import SeenExamples
from dtsweep.store.measurements import EvaluationResult, Measurement, ProbeResult
from dtsweep.store.run_records import RunRecord
from dtsweep.store.scores import Cost, Metric, Score
from dtsweep.store.sweep_records import Resources

Bytes = NDArray[np.uint8]
"""Bytes are sent as an array, which Ray moves between processes without copying it."""
SharedRows = Callable[[], Rows]
"""A function that fetches a data set to the node that calls it, unless it is there already."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Job:
    """The work of one Ray trial: one run, or all the first seeds of one sample of a search."""

    label: str
    runs: dict[str, Settings] = field(repr=False)
    """The settings of each run, by its id."""
    measurements: tuple[Measurement, ...] = field(repr=False)
    """The tests and probes to make on each run. For a sample, they are the search's objective."""
    resources: Resources = field(repr=False)
    rungs: tuple[int, ...] = field(default=(), repr=False)
    """The numbers of epochs after which the objective is reported, and the job may be pruned."""
    trains: bool = True
    """False under `runs_from`, which only measures."""
    metric: Metric = "final"
    cost: Cost | None = None
    """The metric and the cost that a search scores its samples by."""
    keep_epochs: tuple[int, ...] = ()
    """The epochs whose weights are to be stored, besides those that the measurements need."""

    def epochs_read(self, run_id: str, done: Container[str | None] = ()) -> set[int]:
        """Return the epochs, before the last, that are read by measurements not yet `done`."""
        checkpoints = (test.checkpoint for test in self.measurements if test.id not in done)
        return {n for n in checkpoints if isinstance(n, int) and n < self.runs[run_id].epochs}

    def selections(self) -> list[Selection]:
        """List all the examples that the job trains, validates or measures on."""
        training = all_selections(next(iter(self.runs.values()))) if self.trains else ()
        return [*training, *(measurement.selection for measurement in self.measurements)]


@dataclass(frozen=True, repr=False)
class WorkerSetup:
    """What every worker of a sweep is told besides its job."""

    commit: str | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    """The versions of the driver's packages."""
    code: Mapping[str, Sources] = field(default_factory=dict)
    """The source files of each of the user's classes and functions, by its name."""
    has_terminal: bool = False
    """Whether a user's code may print to the terminal, and stop at a breakpoint."""


class CheckpointFile(NamedTuple):
    content: Bytes
    path: str
    """Where it is on the driver's machine, for error messages."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StoredRun:
    """The driver's answer to `asking`: all that a worker needs to continue one run."""

    checkpoint: CheckpointFile | None
    shorter: CheckpointFile | None = None
    """The checkpoint of the same run with fewer `epochs`, if that has trained further."""
    parent: CheckpointFile | None = None
    """The checkpoint that `init_from` names, if training may have to start from it."""
    record: RunRecord | None
    kept: Mapping[int, CheckpointFile] = field(default_factory=dict)
    """By epoch, the stored weights that measurements still need."""
    unkept: tuple[int, ...] = ()
    """The epochs whose weights are needed and not stored, which the worker must send back."""
    measured: Mapping[str | None, Score | None]
    """By id, the job's measurements that are already stored: a test's score, or a probe's None."""
    rows: Mapping[Selection, SharedRows]
    """How to fetch the data set of each of `Job.selections`."""
    seen: Mapping[str | None, SeenExamples]
    """By the id of a test still to make, the examples used for the run that it may repeat."""


@dataclass(frozen=True, eq=False, repr=False)
class RunToStore:
    """A run's new state, for the driver to store. With no checkpoint, it repairs the record."""

    record: RunRecord
    checkpoint: Bytes | None = None
    inputs: dict[str, str] = field(default_factory=dict)
    """Fingerprints of what a user's code read in training, beyond what is in the run's id."""


@dataclass(frozen=True, eq=False, repr=False)
class EpochToStore:
    """A run's weights after this many epochs, for the driver to store beside its checkpoint."""

    epochs: int
    checkpoint: Bytes


class PrintedLines(NamedTuple):
    """The output and warnings of a worker's last step, for the log of the run that it was on."""

    run_id: str
    lines: list[str]


@dataclass(frozen=True, kw_only=True)
class Event:
    """What a worker tells the driver after each step of a job."""

    kind: Literal[
        "asking",  # It wants a run. The answer is `StoredRun`, or None while another sweep has it.
        "waiting",  # The answer was None, so it will ask again.
        "started",  # It begins or resumes training a run.
        "epoch",  # It has finished `epoch`.
        "evaluating",  # It begins the measurement that `message` names.
        "keeping",  # It has no news but `keep`.
        "rung",  # All runs have trained for `epochs_done`, and have this `score`.
        "done",
        "diverged",  # A run diverged. That is a result, and not a failure.
        "failed",  # The job raised the error in `message`, and is not retried.
        "unfit",  # This process has imported other code, so the job must move to another.
        "gpu full",  # Another program has filled the GPU in `message`, so the job must move too.
    ]
    run_id: str | None = None
    node: str | None = None
    epochs_done: int = 0
    epoch: Epoch | None = None
    score: Score | None = None
    """With `rung` and `done`, the mean over the job's runs and tests."""
    message: str = ""
    warnings: tuple[str, ...] = ()
    traceback: str = ""
    keep: RunToStore | EpochToStore | EvaluationResult | ProbeResult | None = None
    """What the driver must store before the worker goes on."""
    log: tuple[str, ...] = ()
    """Lines to add to the run's log."""
    printed: PrintedLines | None = None
    needs_new_process: bool = False
    """Whether the worker's process must not be reused, as after its GPU has failed."""

    @property
    def is_last(self) -> bool:
        """Whether the job is over. After `unfit` it is not, as it will start again."""
        return self.kind in ("done", "diverged", "failed")


class JobSource(ABC):
    """Where the driver gets its jobs: a grid's backlog, or a search that draws samples."""

    @abstractmethod
    def take(self) -> Job | None:
        """Return the next job, or None if none can start just now."""

    @property
    @abstractmethod
    def exhausted(self) -> bool:
        """Whether `take` will never return another job."""

    @property
    @abstractmethod
    def at_once(self) -> int:
        """How many of its jobs may run at the same time."""

    @property
    @abstractmethod
    def jobs_left(self) -> int:
        """How many jobs have not ended. A search can only estimate it."""

    @abstractmethod
    def handle_event(self, job: Job, event: Event) -> bool:
        """Take note of a job's event, and return whether the job should go on."""
