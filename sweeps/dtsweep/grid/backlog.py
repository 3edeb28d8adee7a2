"""The work that a grid still lacks: one job for each run, however many trials refer to it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

from dtsweep.jobs import Job, JobSource
from dtsweep.store.locks import is_locked
from dtsweep.store.status import Trial
from dtsweep.store.store import Store


def jobs_for(trials: Iterable[Trial]) -> list[Job]:
    jobs: dict[str, Job] = {}
    for trial in trials:
        if trial.done or trial.run_id is None:
            continue
        job = jobs.get(trial.run_id) or Job(
            label=trial.label,
            runs={trial.run_id: trial.cell.settings_at(trial.seed)},
            measurements=(),
            resources=trial.cell.resources,
            trains=trial.cell.trains,
        )
        wanted = {each.id: each for each in (*job.measurements, *trial.unmeasured)}
        jobs[trial.run_id] = replace(job, measurements=tuple(wanted.values()))
    return list(jobs.values())


class Backlog(JobSource):
    """Runs that another sweep is training come last, by when they are likely to be done."""

    def __init__(self, jobs: Iterable[Job], store: Store) -> None:
        self._store = store
        self._fresh: deque[Job] = deque(jobs)
        self._contested: deque[Job] = deque()

    def take(self) -> Job | None:
        while self._fresh:
            job = self._fresh.popleft()
            if not any(is_locked(self._store.run(run_id).lock) for run_id in job.runs):
                return job
            self._contested.append(job)
        return self._contested.popleft() if self._contested else None

    @property
    def exhausted(self) -> bool:
        return not self._fresh and not self._contested
