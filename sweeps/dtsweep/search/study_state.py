"""What a study's samples have spent of its budget, and the work that each of them still needs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dtsweep.search.budgets import Budget, EpochBudget, Stages, Work
from dtsweep.search.studies import Study
from dtsweep.store.sweep_records import Sample, SeedOutcome


class Step(NamedTuple):
    """Train a sample, which must first be drawn if its number is new, or give it this seed."""

    number: int
    seed: int | None = None


class StudyState:
    def __init__(self, study: Study, budget: Budget | None = None) -> None:
        self.study, self.budget = study, budget or EpochBudget(study.epochs_allowed)
        self.samples: dict[int, Sample] = {}
        self.stops: dict[int, Sequence[int]] = {}
        """For each sample, the epochs at which it is scored: its rungs, and then its end."""
        self.space_is_used_up = False
        self._spent: dict[int, int] = {}

    def add(self, sample: Sample, stops: Sequence[int]) -> None:
        self.samples[sample.number], self.stops[sample.number] = sample, stops
        self.update(sample.number)

    def update(self, number: int, **changes: Any) -> Sample:
        self.samples[number] = sample = replace(self.samples[number], **changes)
        whole_runs = sum(outcome != "running" for outcome in sample.more_seeds.values())
        first_seeds = sample.seeds * sample.epochs_done + sample.unscored_epochs
        self._spent[number] = first_seeds + whole_runs * self.stops[number][-1]
        self.budget.note(self.samples.values(), self.epochs_spent)
        return sample

    def start(self, step: Step) -> None:
        if step.seed is None:
            self.update(step.number, state="running")
        else:
            self.record_seed(step.number, step.seed, "running")

    def record_seed(self, number: int, seed: int, outcome: SeedOutcome) -> None:
        self.update(number, more_seeds=self.samples[number].more_seeds | {seed: outcome})

    @property
    def epochs_spent(self) -> int:
        """The epochs of all its runs, apart from what running jobs have done since their scores."""
        return sum(self._spent.values())

    def in_state(self, state: str) -> list[Sample]:
        return [sample for sample in self.samples.values() if sample.state == state]

    def fits(self, stages: Stages) -> bool:
        return self.budget.share_of(stages) <= self.budget.share_left

    def running_work(self) -> list[Work]:
        work = list(map(self.rest_of, self.in_state("running")))
        for sample in self.in_state("complete"):
            work += [self.whole_run(sample)] * [*sample.more_seeds.values()].count("running")
        return work

    def rest_of(self, sample: Sample | None) -> Work:
        """Return the work of taking a sample, or a new one, from its last score to its end."""
        runs, epochs = len(self.study.seeds.first), self.study.most_epochs
        if sample is None:
            return Work(None, epochs, runs, len(self.study.rungs(epochs)) + 1)
        stops = [stop for stop in self.stops[sample.number] if stop > sample.epochs_done]
        return Work(sample, self.stops[sample.number][-1] - sample.epochs_done, runs, len(stops))

    def whole_run(self, sample: Sample | None) -> Work:
        return Work(sample, self.stops[sample.number][-1] if sample else self.study.most_epochs)
