"""Handing out a search's samples as jobs, and pruning them as their scores come in."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dtsweep.jobs.messages import Event, Job, JobSource
from dtsweep.search import pruning
from dtsweep.search.sampler import RANDOM_SAMPLES, suggest
from dtsweep.search.studies import Study
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate

TPE_ROUNDS = 4
"""TPE learns only from samples that have ended, so they run in about this many rounds."""


class _StudyQueue:
    """One study's samples, and the numbers of those that are waiting to run."""

    def __init__(self, study: Study, sweep: str, store: Store) -> None:
        self.study, self.sweep, self.store = study, sweep, store
        stored = store.samples(sweep, study.id)
        self.samples = {cell.sample.number: cell for cell in stored}
        self.to_resume = deque(cell.sample.number for cell in stored if not self._has_ended(cell))
        self.to_unprune = _second_chances(study, stored)
        self.to_draw = deque(_numbers_to_draw(study, stored))
        self.running = 0

    def _has_ended(self, cell: Candidate) -> bool:
        if cell.sample.state == "complete":  # Its runs may have been damaged since.
            return all(trial.done for trial in trials_of([cell], self.store))
        return cell.sample.state in ("pruned", "diverged")

    @property
    def can_start(self) -> bool:
        if self.running >= (self.study.search.concurrency or self.tpe_limit or math.inf):
            return False
        if self.to_resume or self.to_unprune:
            return True
        first_round_drawn = self.tpe_limit and len(self.samples) >= self.tpe_limit
        ended = len(self.samples) - self.running
        return bool(self.to_draw) and not (first_round_drawn and ended < RANDOM_SAMPLES)

    @property
    def tpe_limit(self) -> int | None:
        """The most samples to run at once so that TPE can learn, unless `concurrency` is set."""
        search = self.study.search
        if search.concurrency or search.sampler != "tpe" or search.samples <= RANDOM_SAMPLES:
            return None
        return max(RANDOM_SAMPLES, search.samples // TPE_ROUNDS)

    def start_next(self) -> Candidate | None:
        if self.to_resume:
            return self._save(self.to_resume.popleft(), state="running")
        if self.to_unprune:
            return self._save(self.to_unprune.pop(0), state="running")
        number = self.to_draw.popleft()
        if (cell := suggest(self.study, list(self.samples.values()), number)) is None:
            self.to_draw.clear()
            return None
        self.samples[number] = cell
        return self._save(number)

    def record(self, number: int, event: Event) -> bool:
        """Store the sample's new score or state, and return whether it goes on training."""
        if (score := event.score) is None:  # The sample failed or diverged.
            self._save(number, state=event.kind)
            return False
        cell = self.samples[number]
        if event.kind == "rung":
            epochs = event.epochs_done
            others = [other.sample.scores for other in self.samples.values() if other is not cell]
            rivals = [scores[epochs] for scores in others if epochs in scores]
            survives = pruning.survives(score, rivals, self.study.search.reduction)
            state = "running" if survives else "pruned"
        else:
            epochs, state = cell.settings.epochs, "complete"
        self._save(number, state=state, scores=cell.sample.scores | {epochs: score})
        self.to_unprune = _second_chances(self.study, list(self.samples.values()))
        return state == "running"

    def _save(self, number: int, **changes: Any) -> Candidate:
        cell = self.samples[number]
        self.samples[number] = cell = replace(cell, sample=replace(cell.sample, **changes))
        self.store.save_sample(self.sweep, cell)
        return cell


class SearchJobs(JobSource):
    """The jobs of all of a sweep's studies. The studies take turns."""

    def __init__(self, studies: Sequence[Study], sweep: str, store: Store) -> None:
        self._queues = deque(_StudyQueue(study, sweep, store) for study in studies)
        self._running: dict[Job, tuple[_StudyQueue, int]] = {}

    @property
    def remaining(self) -> int:
        return sum(len(q.to_resume) + len(q.to_unprune) + len(q.to_draw) for q in self._queues)

    @property
    def exhausted(self) -> bool:
        return not self.remaining

    @property
    def at_once(self) -> int:
        return min(self.remaining, sum(q.tpe_limit or self.remaining for q in self._queues))

    def advice(self, slots: int) -> str:
        """Tell the user if TPE's limit leaves some of the slots unused, or else return nothing."""
        at_once = sum(queue.tpe_limit or slots for queue in self._queues)
        usable = min(slots, self.remaining)
        if at_once >= usable:
            return ""
        rounds, fewest = math.ceil(self.remaining / at_once), math.ceil(self.remaining / usable)
        return (
            f"TPE learns only from samples that have ended, so {at_once:,} run at once where "
            f"{usable:,} would fit: about {rounds:,} rounds in place of {fewest:,}. To fill them "
            f"all, and draw more samples at random, add `--set search.concurrency={usable}`."
        )

    def take(self) -> Job | None:
        for _ in range(len(self._queues)):
            self._queues.rotate(-1)
            queue = self._queues[-1]
            if queue.can_start and (cell := queue.start_next()):
                job = _job(queue.study, cell)
                queue.running += 1
                self._running[job] = queue, cell.sample.number
                return job
        return None

    def handle_event(self, job: Job, event: Event) -> bool:
        if event.kind != "rung" and not event.is_last:
            return True
        queue, number = self._running[job]
        goes_on = queue.record(number, event)
        if not goes_on:
            queue.running -= 1
            del self._running[job]
        return goes_on


def is_concluded(study: Study, samples: Sequence[Candidate]) -> bool:
    running = any(cell.sample.state == "running" for cell in samples)
    return not (running or _second_chances(study, samples) or _numbers_to_draw(study, samples))


def _second_chances(study: Study, samples: Sequence[Candidate]) -> list[int]:
    return pruning.second_chances([cell.sample for cell in samples], study.search.reduction)


def _numbers_to_draw(study: Study, samples: Sequence[Candidate]) -> list[int]:
    """Return the numbers of the samples left in the budget, or none if the space is used up."""
    numbers = study.numbers_left(samples)
    return numbers if numbers and suggest(study, samples, numbers[0]) else []


def _job(study: Study, cell: Candidate) -> Job:
    last_rung = max(cell.sample.scores, default=0)
    return Job(
        label=cell.label,
        runs={run_id: cell.settings_at(seed) for seed, run_id in cell.runs.items() if run_id},
        measurements=cell.evaluations,
        resources=study.blueprint.resources,
        rungs=tuple(rung for rung in study.rungs(cell.settings.epochs) if rung > last_rung),
        metric=study.search.objective.metric,
        cost=study.search.cost,
    )
