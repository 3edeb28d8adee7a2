"""A study's share of `search.budget`, and how much of it some work would take."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple, Protocol

from dtsweep.search.clock import Clock
from dtsweep.store.sweep_records import Pace, Sample

JOB_SECONDS = 0.5
"""The time that it takes to hand a job to a worker."""
SLOWDOWN = 1.1
"""Jobs are planned as if they took this much longer than those that were timed."""
UNTIMED = Pace(0, 0)


class Work(NamedTuple):
    """One job that a study may still do."""

    sample: Sample | None
    """None stands for a sample that is not known yet."""
    epochs: int
    runs: int = 1
    objective_tests: int = 1
    is_winner: bool = False
    """Whether the run also gets the spec's tests."""


Stages = Sequence[Sequence[Work]]
"""The jobs of one stage may run side by side, and the stages follow each other."""


class Budget(Protocol):
    def note(self, samples: Collection[Sample], epochs_spent: int) -> None:
        """Take note of what the study has done so far."""

    def share_of(self, stages: Stages) -> float:
        """Return the share of the whole budget that this work would take."""

    @property
    def share_left(self) -> float:
        """The share that further jobs may take."""

    @property
    def share_spent(self) -> float: ...


@dataclass
class EpochBudget:
    """A limit on the epochs of all runs together. By default there is none."""

    epochs: float = math.inf
    spent: int = 0

    def note(self, samples: Collection[Sample], epochs_spent: int) -> None:
        self.spent = epochs_spent

    def share_of(self, stages: Stages) -> float:
        return sum(work.epochs * work.runs for stage in stages for work in stage) / self.epochs

    @property
    def share_left(self) -> float:
        return 1 - (self.spent - 0.5) / self.epochs  # Half an epoch keeps rounding errors out.

    @property
    def share_spent(self) -> float:
        return self.spent / self.epochs


class TestingCost(NamedTuple):
    """The FLOPs of the spec's tests on one run, in two units whose times a search measures."""

    in_epochs: float
    in_objectives: float


@dataclass
class HourBudget:
    """A limit on the time by the clock. Work is priced by the pace of the samples so far."""

    clock: Clock
    study: str
    testing: TestingCost
    concurrency: int | None
    _typical: Pace = UNTIMED
    _remembered_seconds: float = 0

    def note(self, samples: Collection[Sample], epochs_spent: int) -> None:
        if paces := [sample.pace for sample in samples if sample.pace]:
            self._typical = Pace(*map(median, zip(*paces, strict=True)))
        self._remembered_seconds = sum(
            sample.pace.epoch * sample.seeds * sample.remembered
            for sample in samples
            if sample.pace and sample.remembered
        )

    def share_of(self, stages: Stages) -> float:
        seconds, slots = 0.0, self._slots
        for jobs in filter(None, (list(map(self._seconds, stage)) for stage in stages)):
            # Graham's bound on the time that jobs take, if each starts when a slot is free.
            seconds += sum(jobs) / slots + max(jobs) * max(0, 1 - 1 / slots)
        return seconds / self.clock.allowance

    @property
    def share_left(self) -> float:
        seconds = self.clock.seconds_for_jobs(self.study) - self._remembered_seconds / self._slots
        return seconds / self.clock.allowance

    @property
    def share_spent(self) -> float:
        return 1 - self.clock.seconds_left / self.clock.allowance

    @property
    def _slots(self) -> float:
        return min(self.clock.slots_for_each_study, self.concurrency or math.inf)

    def _seconds(self, work: Work) -> float:
        pace = (work.sample and work.sample.pace) or self._typical
        seconds = work.epochs * pace.epoch + work.objective_tests * pace.objective
        if work.is_winner:  # A small objective is mostly overhead, and so overstates the tests.
            in_epochs, in_objectives = self.testing
            seconds += min(in_epochs * pace.epoch, in_objectives * pace.objective)
        return JOB_SECONDS + SLOWDOWN * work.runs * seconds
