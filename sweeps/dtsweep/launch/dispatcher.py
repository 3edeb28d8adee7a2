"""Handing jobs to workers, acting on their events, and retrying the jobs whose worker died.

This module does not import Ray: `tune` calls it from Tune's hooks, and `in_process` from a loop.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

from dtsweep.jobs.messages import Event, Job, JobSource, StoredRun
from dtsweep.launch.store_writer import StoreWriter
from dtsweep.text.errors import MEMORY_TIPS

RETRIES = 3
"""How often a job is retried after its process or node died. An error is never retried."""
RECOUNT_SECONDS = 5

log = logging.getLogger(__name__)


@dataclass
class Dispatcher:
    """Takes a job only when a slot is free, so that a search draws it from the latest results."""

    source: JobSource
    writer: StoreWriter
    count_slots: Callable[[], int]
    on_start: Callable[[Job], None]
    on_event: Callable[[Job, Event, bool], None]
    """The last argument says whether the job has ended."""

    def __post_init__(self) -> None:
        self.running: dict[str, Job] = {}
        self.answers: dict[str, StoredRun] = {}
        """What each trial's worker must be sent before its next step."""
        self.slots = self.count_slots()
        self._counted_at = time.monotonic()
        self._to_retry: deque[Job] = deque()
        self._deaths: Counter[Job] = Counter()
        self._full_gpus: set[str] = set()

    def start(self, trial_id: str) -> Job | None:
        """Give a new trial its job. Return None if there is no job or no free slot just now."""
        if time.monotonic() - self._counted_at > RECOUNT_SECONDS:  # Nodes come and go.
            self.slots = self.count_slots()
            self._counted_at = time.monotonic()
            if not self.slots:
                log.warning("No node can hold a trial just now. Waiting for one to join.")
        if len(self.running) >= max(1, self.slots):
            return None
        if self._to_retry:
            self.running[trial_id] = self._to_retry.popleft()
        elif job := self.source.take():
            self.on_start(job)
            self.running[trial_id] = job
        return self.running.get(trial_id)

    @property
    def finished(self) -> bool:
        return self.source.exhausted and not self.running and not self._to_retry

    def handle_event(self, trial_id: str, event: Event) -> bool:
        """Act on a worker's event, and return whether its trial continues."""
        if event.kind == "gpu full":  # The trial goes on without a job, to keep others off its GPU.
            self._avoid_gpu(trial_id, event.message)
            return not self.finished
        if (job := self.running.get(trial_id)) is None:
            return False
        if event.kind == "unfit":
            self._to_retry.append(self._release(trial_id))
            return False
        event, answer = self.writer.handle_event(job, event)
        if answer:
            self.answers[trial_id] = answer
        continues = self.source.handle_event(job, event) and not event.is_last
        self.on_event(job, event, not continues)
        if not continues:
            self._release(trial_id)
        return continues

    def worker_died(self, trial_id: str, trace: str) -> None:
        """Retry the job, or fail it. Tune's retries miss a trial whose node dies as it starts."""
        if (job := self.running.get(trial_id)) is None:
            return
        self._deaths[job] += 1
        if self._deaths[job] <= RETRIES:
            self._to_retry.append(self._release(trial_id))
            return
        if "RayTaskError" in trace:  # The worker raised an exception.
            message = trace.strip().splitlines()[-1]
        else:
            cause = f"Its process or node died {RETRIES + 1} times."
            message = f"{cause} Is it out of memory? {MEMORY_TIPS}"
        self.handle_event(trial_id, Event(kind="failed", message=message, traceback=trace))

    def _avoid_gpu(self, trial_id: str, gpu: str) -> None:
        if trial_id in self.running:
            self._to_retry.append(self._release(trial_id))
        if gpu not in self._full_gpus:
            self._full_gpus.add(gpu)
            log.warning("Another program has filled %s. Trials avoid it until it is free.", gpu)

    def _release(self, trial_id: str) -> Job:
        job = self.running.pop(trial_id)
        self.writer.unlock(job)
        return job
