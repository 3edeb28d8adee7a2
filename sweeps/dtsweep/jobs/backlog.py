"""The work that a grid still lacks: one job for each run, however many trials refer to it."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from dtsweep.jobs.messages import Event, Job, JobSource
from dtsweep.jobs.more_epochs import Shorter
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
        kept = tuple(sorted({*job.keep_epochs, *trial.cell.keep_epochs}))
        jobs[trial.run_id] = replace(job, measurements=tuple(wanted.values()), keep_epochs=kept)
    return list(jobs.values())


class Backlog(JobSource):
    """Runs that another sweep is training come last, by when they are likely to be done.

    One that goes on from a shorter job of these waits until that has ended.
    """

    def __init__(self, jobs: Sequence[Job], store: Store, starts: Mapping[str, Shorter]) -> None:
        self._store, ids = store, {run_id for job in jobs for run_id in job.runs}
        self._fresh: deque[Job] = deque()
        self._contested: deque[Job] = deque()
        self._after: dict[str, list[Job]] = defaultdict(list)
        for job in jobs:
            start = starts.get(next(iter(job.runs)))
            (self._after[start.run_id] if start and start.run_id in ids else self._fresh).append(
                job
            )

    def take(self) -> Job | None:
        while self._fresh:
            job = self._fresh.popleft()
            if not any(is_locked(self._store.run(run_id).lock) for run_id in job.runs):
                return job
            self._contested.append(job)
        return self._contested.popleft() if self._contested else None

    def hear(self, job: Job, event: Event) -> bool:
        if event.is_last:
            self._fresh.extendleft(self._after.pop(next(iter(job.runs)), ()))
        return True

    @property
    def at_once(self) -> int:
        return len(self._fresh) + len(self._contested)

    @property
    def exhausted(self) -> bool:
        return not (self._fresh or self._contested or self._after)
