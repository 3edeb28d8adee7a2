"""The work that a grid still lacks: one job for each run, however many trials refer to it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dtsweep.jobs.messages import Event, Job, JobSource
from dtsweep.jobs.more_epochs import ShorterRun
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
        by_id = {test.id: test for test in (*job.measurements, *trial.unmeasured)}
        epochs = tuple(sorted({*job.keep_epochs, *trial.cell.keep_epochs}))
        jobs[trial.run_id] = replace(job, measurements=tuple(by_id.values()), keep_epochs=epochs)
    return list(jobs.values())


class Backlog(JobSource):
    """A grid's jobs, in order.

    A run that another sweep is training comes last, by when it is likely to be done. A run that
    continues a shorter one of these jobs waits until that job has ended.
    """

    def __init__(self, jobs: Sequence[Job], store: Store, starts: Mapping[str, ShorterRun]) -> None:
        self._store, self._jobs_left = store, len(jobs)
        self._ready: deque[Job] = deque()
        self._locked: deque[Job] = deque()
        self._waiting_for: dict[str, list[Job]] = defaultdict(list)
        run_ids = {run_id for job in jobs for run_id in job.runs}
        for job in jobs:
            start = starts.get(next(iter(job.runs)))
            if start and start.run_id in run_ids:
                self._waiting_for[start.run_id].append(job)
            else:
                self._ready.append(job)

    def take(self) -> Job | None:
        while self._ready:
            job = self._ready.popleft()
            if not any(is_locked(self._store.run(run_id).lock) for run_id in job.runs):
                return job
            self._locked.append(job)
        return self._locked.popleft() if self._locked else None

    def handle_event(self, job: Job, event: Event) -> bool:
        if event.is_last:
            self._jobs_left -= 1
            self._ready.extendleft(self._waiting_for.pop(next(iter(job.runs)), ()))
        return True

    @property
    def jobs_left(self) -> int:
        return self._jobs_left

    @property
    def at_once(self) -> int:
        return len(self._ready) + len(self._locked)

    @property
    def exhausted(self) -> bool:
        return not (self._ready or self._locked or self._waiting_for)
