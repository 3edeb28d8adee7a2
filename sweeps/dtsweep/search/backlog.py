"""The samples that a search still lacks, as jobs, and the pruning of those that run."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dtsweep.jobs.messages import Event, Job, JobSource
from dtsweep.search import pruning
from dtsweep.search.sampler import RANDOM_SAMPLES, suggest
from dtsweep.search.studies import Study
from dtsweep.store.records import Candidate
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store

WAVES = 4


class _Progress:
    """One study's samples, and what it has yet to start."""

    def __init__(self, study: Study, sweep: str, store: Store) -> None:
        self.study, self.sweep, self.store = study, sweep, store
        self.samples = {cell.sample.number: cell for cell in store.samples(sweep, study.id)}
        self.unfinished = deque(n for n, cell in self.samples.items() if not self._settled(cell))
        self.active = 0
        self.upcoming = deque(_numbers_left(study, list(self.samples.values())))
        self.returning = _second_chances(study, list(self.samples.values()))

    def _settled(self, cell: Candidate) -> bool:
        state = cell.sample.state
        if state == "complete":  # Its records may have been damaged since.
            return all(trial.done for trial in trials_of([cell], self.store))
        return state in ("pruned", "diverged")

    @property
    def can_start(self) -> bool:
        search = self.study.search
        if self.active >= (search.concurrency or self.wave or self.active + 1):
            return False
        if self.unfinished or self.returning or not self.upcoming:
            return bool(self.unfinished or self.returning)
        ended = len(self.samples) - self.active
        too_early = self.wave and len(self.samples) >= self.wave and ended < RANDOM_SAMPLES
        return not too_early

    @property
    def wave(self) -> int | None:
        """The most samples to run at once so that TPE can learn, unless the spec decides."""
        search = self.study.search
        if search.concurrency or search.sampler != "tpe" or search.samples <= RANDOM_SAMPLES:
            return None
        return max(RANDOM_SAMPLES, search.samples // WAVES)

    def start(self) -> Candidate | None:
        if self.unfinished:
            return self.update(self.unfinished.popleft(), state="running")
        if self.returning:
            return self.update(self.returning.pop(0), state="running")
        number = self.upcoming.popleft()
        if (cell := suggest(self.study, list(self.samples.values()), number)) is None:
            self.upcoming.clear()
            return None
        self.samples[number] = cell
        return self.update(number)

    def update(self, number: int, **changes: Any) -> Candidate:
        cell = self.samples[number]
        self.samples[number] = cell = replace(cell, sample=replace(cell.sample, **changes))
        self.store.save_sample(self.sweep, cell)
        return cell

    def hear(self, number: int, event: Event) -> bool:
        cell = self.samples[number]
        scores, score = cell.sample.scores, event.score
        if score is None:  # It failed or diverged.
            self.update(number, state=event.kind)
            return False
        at_rung = event.kind == "rung"
        epochs = event.epochs_done if at_rung else cell.settings.epochs
        others = [other.sample.scores for other in self.samples.values() if other is not cell]
        rivals = [other[epochs] for other in others if epochs in other]
        goes_on = at_rung and pruning.survives(score, rivals, self.study.search.reduction)
        state = "running" if goes_on else "pruned" if at_rung else "complete"
        self.update(number, state=state, scores=scores | {epochs: score})
        self.returning = _second_chances(self.study, list(self.samples.values()))
        return goes_on


class Searches(JobSource):
    """The studies of a sweep, which take turns."""

    def __init__(self, studies: Sequence[Study], sweep: str, store: Store) -> None:
        self._studies = deque(_Progress(study, sweep, store) for study in studies)
        self._running: dict[Job, tuple[_Progress, int]] = {}

    @property
    def remaining(self) -> int:
        return sum(len(s.unfinished) + len(s.returning) + len(s.upcoming) for s in self._studies)

    @property
    def exhausted(self) -> bool:
        return not self.remaining

    @property
    def at_once(self) -> int:
        return min(self.remaining, sum(each.wave or self.remaining for each in self._studies))

    def advice(self, slots: int) -> str:
        """What holding samples back costs on this many slots, if anything."""
        at_once, usable = (
            sum(each.wave or slots for each in self._studies),
            min(slots, self.remaining),
        )
        if at_once >= usable:
            return ""
        rounds, fewest = (math.ceil(self.remaining / each) for each in (at_once, usable))
        return (
            f"TPE learns only from samples that have ended, so {at_once:,} run at once where "
            f"{usable:,} would fit: about {rounds:,} rounds in place of {fewest:,}. To fill them "
            f"all, and draw more samples at random, add `--set search.concurrency={usable}`."
        )

    def take(self) -> Job | None:
        for _ in range(len(self._studies)):
            self._studies.rotate(-1)
            progress = self._studies[-1]
            if progress.can_start and (cell := progress.start()):
                job = _job(progress.study, cell)
                progress.active += 1
                self._running[job] = progress, cell.sample.number
                return job
        return None

    def hear(self, job: Job, event: Event) -> bool:
        if event.kind != "rung" and not event.is_last:
            return True
        progress, number = self._running[job]
        goes_on = progress.hear(number, event)
        if not goes_on:
            progress.active -= 1
            del self._running[job]
        return goes_on


def concluded(study: Study, samples: Sequence[Candidate]) -> bool:
    running = any(cell.sample.state == "running" for cell in samples)
    return not (running or _second_chances(study, samples) or _numbers_left(study, samples))


def _second_chances(study: Study, samples: Sequence[Candidate]) -> list[int]:
    return pruning.second_chances([cell.sample for cell in samples], study.search.reduction)


def _numbers_left(study: Study, samples: Sequence[Candidate]) -> list[int]:
    """The rest of the budget, unless the space is used up."""
    numbers = study.numbers_left(samples)
    return numbers if numbers and suggest(study, samples, numbers[0]) else []


def _job(study: Study, cell: Candidate) -> Job:
    judged = max(cell.sample.scores, default=0)
    return Job(
        label=cell.label,
        runs={run_id: cell.settings_at(seed) for seed, run_id in cell.runs.items() if run_id},
        measurements=cell.evaluations,
        resources=study.blueprint.resources,
        rungs=tuple(rung for rung in study.rungs(cell.settings.epochs) if rung > judged),
        metric=study.search.objective.metric,
        cost=study.search.cost,
    )
