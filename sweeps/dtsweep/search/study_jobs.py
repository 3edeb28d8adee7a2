"""One study's jobs: its allocation's steps as jobs for workers, and their events as records."""

import math
import time
from collections import deque
from dataclasses import dataclass, field, replace
from statistics import median_low

from dtsweep.jobs.messages import Event, Job
from dtsweep.search.budgets import Budget
from dtsweep.search.conclusion import allocation_of
from dtsweep.search.earlier_samples import stored_pace
from dtsweep.search.sampler import DESIGN_SAMPLES, Sampler
from dtsweep.search.studies import Study
from dtsweep.search.study_state import Step
from dtsweep.search.winners import score_of_diverged
from dtsweep.store.scores import Score
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate, Pace

TPE_ROUNDS = 4
"""TPE learns only from samples that have ended, so they run in about this many rounds."""


@dataclass
class _RunningJob:
    """A step in progress, and the time between its events since it was last scored."""

    step: Step
    heard_at: float | None = None
    epoch_seconds: list[float] = field(default_factory=list)
    other_seconds: float = 0

    def note(self, event: Event) -> float:
        now = time.monotonic()
        seconds = 0 if self.heard_at is None else now - self.heard_at  # Not the worker's start.
        self.heard_at = now
        if event.kind == "epoch":
            self.epoch_seconds.append(seconds)
        elif event.kind != "waiting":
            self.other_seconds += seconds
        return seconds


class StudyJobs:
    def __init__(self, study: Study, sweep: str, store: Store, budget: Budget | None) -> None:
        self.study, self.sweep, self.store = study, sweep, store
        self.cells = {cell.sample.number: cell for cell in store.samples(sweep, study.id)}
        self.allocation = allocation_of(study, [*self.cells.values()], budget)
        self.running: dict[Job, _RunningJob] = {}
        self.busy_seconds = 0.0
        self._sampler = Sampler(study)
        self._to_resume: deque[Step] = deque()
        step = self.allocation.next_step()
        if step and step.number not in self.cells and not self._draw(step.number):
            self.allocation.space_is_used_up = True

    def resume(self) -> None:
        """Queue the jobs that were cut off or failed, and those whose runs were damaged since."""
        for number, cell in self.cells.items():
            state, more_seeds = cell.sample.state, cell.sample.more_seeds
            trials = trials_of([cell], self.store) if state == "complete" else []
            undone = {trial.seed for trial in trials if not trial.done}
            undone |= {seed for seed in more_seeds if not isinstance(more_seeds[seed], Score)}
            if state in ("running", "failed") or undone - more_seeds.keys():
                self._to_resume.append(Step(number))
            self._to_resume += (Step(number, seed) for seed in more_seeds if seed in undone)
        if self.study.hours and self.allocation.budget.share_left <= 0:
            while self._to_resume:
                self._abandon(self._to_resume.pop())
        for step in self._to_resume:
            self.allocation.start(step)

    @property
    def has_work(self) -> bool:
        return bool(self.running or self._to_resume or self.allocation.next_step())

    @property
    def tpe_limit(self) -> int | None:
        """The most samples to run at once so that TPE can learn. Against a clock there is none."""
        search = self.study.search
        samples = search.samples or max(DESIGN_SAMPLES + 1, len(self.cells))
        if search.concurrency or self.study.hours or search.sampler != "tpe":
            return None
        return max(DESIGN_SAMPLES, samples // TPE_ROUNDS) if samples > DESIGN_SAMPLES else None

    def take(self) -> Job | None:
        if len(self.running) >= (self.study.search.concurrency or math.inf):
            return None
        step = self._to_resume.popleft() if self._to_resume else self.allocation.next_step()
        if step is None or (step.number not in self.cells and self._waits_for_results()):
            return None
        if step.number not in self.cells:
            if not (cell := self._draw(step.number)):
                self.allocation.space_is_used_up = True
                return self.take()
            self.cells[step.number] = cell
            self.allocation.add(cell.sample, self.study.stops(cell.settings))
        self.allocation.start(step)
        job = self._job(self._save(step.number), step.seed)
        self.running[job] = _RunningJob(step)
        return job

    def handle_event(self, job: Job, event: Event) -> bool:
        """Store what the event says of its sample, and return whether the job goes on."""
        running = self.running[job]
        self.busy_seconds += running.note(event)
        if event.kind == "rung" or event.is_last:
            goes_on = self._record(running, event)
        elif event.kind == "epoch" and self.study.hours and self._is_too_slow(running, event):
            goes_on = False
        else:
            return True
        self._save(running.step.number)
        if not goes_on:
            del self.running[job]
        return goes_on

    def _waits_for_results(self) -> bool:
        if (limit := self.tpe_limit) is None:
            return False
        ended = len(self.cells) - len(self.running)
        return len(self.running) >= limit or (len(self.cells) >= limit and ended < DESIGN_SAMPLES)

    def _draw(self, number: int) -> Candidate | None:
        return self._sampler.suggest(list(self.cells.values()), number)

    def _record(self, running: _RunningJob, event: Event) -> bool:
        allocation, step, score = self.allocation, running.step, event.score
        cell = self.cells[step.number]
        if step.seed is not None:
            if event.kind == "diverged":
                score = score_of_diverged(cell)
            allocation.record_seed(step.number, step.seed, score or "failed")
            return False
        if score is None:
            allocation.update(
                step.number, state=event.kind, unscored_epochs=self._lost(cell, event)
            )
            return False
        if self.study.hours:
            self._note_pace(running, running.other_seconds / cell.sample.seeds)
            running.epoch_seconds, running.other_seconds = [], 0
        epochs = event.epochs_done if event.kind == "rung" else cell.settings.epochs
        return allocation.record_score(step.number, epochs, score)

    def _lost(self, cell: Candidate, event: Event) -> int:
        """Count the epochs that it trained since its last score. After a failure, guess high."""
        done, seeds = cell.sample.epochs_done, list(cell.first_runs.values())
        later = (stop for stop in self.allocation.stops[cell.sample.number] if stop > done)
        stretch = next(later, done) - done
        if event.kind == "failed" or event.run_id not in seeds:
            return stretch * len(seeds)
        return stretch * seeds.index(event.run_id) + min(stretch, max(0, event.epochs_done - done))

    def _note_pace(self, running: _RunningJob, objective_seconds: float) -> None:
        number, timed = running.step.number, running.epoch_seconds
        # The lower median leaves out a job's first epoch, which also builds the net.
        epoch = median_low(timed) if timed else stored_pace(self.cells[number], self.store).epoch
        self.allocation.update(number, pace=Pace(epoch, objective_seconds))

    def _is_too_slow(self, running: _RunningJob, event: Event) -> bool:
        """Stop a job that would take the time of the winner's seeds, and return whether it did."""
        step, allocation = running.step, self.allocation
        cell = self.cells[step.number]
        if len(running.epoch_seconds) < 2:
            return False
        self._note_pace(running, cell.sample.pace.objective if cell.sample.pace else 0)
        if not allocation.must_stop(step, cell.settings.epochs - event.epochs_done):
            return False
        self._abandon(step, max(0, event.epochs_done - cell.sample.epochs_done))
        return True

    def _abandon(self, step: Step, unscored_epochs: int = 0) -> None:
        """Leave a sample at its last score, or without the seed, because time has run out."""
        sample = self.allocation.samples[step.number]
        if step.seed is not None and sample.more_seeds[step.seed] == "running":
            others = {seed: score for seed, score in sample.more_seeds.items() if seed != step.seed}
            self.allocation.update(step.number, more_seeds=others)
        elif sample.state == "running":
            self.allocation.update(step.number, state="pruned", unscored_epochs=unscored_epochs)
        self._save(step.number)

    def _save(self, number: int) -> Candidate:
        cell, sample = self.cells[number], self.allocation.samples[number]
        if sample.more_seeds.keys() == cell.sample.more_seeds.keys():
            self.cells[number] = replace(cell, sample=sample)
        else:
            self.cells[number] = self.study.candidate(cell.drawn, sample)
        self.store.save_sample(self.sweep, self.cells[number])
        return self.cells[number]

    def _job(self, cell: Candidate, seed: int | None) -> Job:
        runs = cell.first_runs if seed is None else {seed: cell.runs[seed]}
        rungs = self.allocation.stops[cell.sample.number][:-1] if seed is None else ()
        return Job(
            label=cell.label if seed is None else f"{cell.label}, seed {seed}",
            runs={run_id: cell.settings_at(seed) for seed, run_id in runs.items() if run_id},
            measurements=cell.evaluations,
            resources=self.study.blueprint.resources,
            rungs=tuple(rung for rung in rungs if rung > cell.sample.epochs_done),
            metric=self.study.search.objective.metric,
            cost=self.study.search.cost,
        )
