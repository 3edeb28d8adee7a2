"""Handing jobs to workers, hearing their events, and retrying the jobs that are lost.

It knows nothing of Ray: `tune.py` calls it from Tune's hooks, and the tests from a plain loop.
"""

import logging
import time
from collections import Counter, deque
from collections.abc import Callable

from dtsweep.jobs.messages import Event, Job, JobSource, Stored
from dtsweep.launch.store_writer import StoreWriter
from dtsweep.text.errors import LESS_MEMORY

RETRIES = 3
"""For a trial whose process or node died. One that raised an error is not retried."""
RECOUNT_SECONDS = 5

log = logging.getLogger(__name__)


class Dispatcher:
    """Hands out a job only when a slot is free, so that a search knows all that it can by then."""

    def __init__(
        self,
        source: JobSource,
        keeper: StoreWriter,
        count_slots: Callable[[], int],
        on_start: Callable[[Job], None],
        on_event: Callable[[Job, Event, bool], None],
    ) -> None:
        self.source, self.keeper, self.count_slots = source, keeper, count_slots
        self.on_start, self.on_event = on_start, on_event
        self.running: dict[str, Job] = {}
        self.answers: dict[str, Stored] = {}
        """What a trial's worker must be given before its next step."""
        self.again: deque[Job] = deque()
        self.losses: Counter[Job] = Counter()
        self.slots, self.counted_at = count_slots(), time.monotonic()

    def start(self, trial_id: str) -> Job | None:
        if time.monotonic() - self.counted_at > RECOUNT_SECONDS:  # Nodes come and go.
            self.slots, self.counted_at = self.count_slots(), time.monotonic()
            if not self.slots:
                log.warning("No node can hold a trial just now. Waiting for one to join.")
        if len(self.running) >= max(1, self.slots):
            return None
        if self.again:
            self.running[trial_id] = self.again.popleft()
        elif job := self.source.take():
            self.on_start(job)
            self.running[trial_id] = job
        return self.running.get(trial_id)

    @property
    def finished(self) -> bool:
        return self.source.exhausted and not self.running and not self.again

    def lost(self, trial_id: str, trace: str) -> None:
        """Tune's own retries leave out a trial whose node died while it was starting."""
        if (job := self.running.get(trial_id)) is None:
            return
        self.keeper.release(job)
        self.losses[job] += 1
        if self.losses[job] <= RETRIES:
            self.again.append(self.running.pop(trial_id))
            return
        message = f"Its process or node died {RETRIES + 1} times. Is it out of memory? "
        message += LESS_MEMORY
        if "RayTaskError" in trace:
            message = trace.strip().splitlines()[-1]
        self.hear(trial_id, Event(kind="failed", message=message, traceback=trace))

    def hear(self, trial_id: str, event: Event) -> bool:
        """Whether the trial goes on."""
        if (job := self.running.get(trial_id)) is None:
            return False
        if event.kind == "unfit":
            self.keeper.release(job)
            self.again.append(self.running.pop(trial_id))
            return False
        event, answer = self.keeper.hear(job, event)
        if answer:
            self.answers[trial_id] = answer
        goes_on = self.source.hear(job, event) and not event.is_last
        self.on_event(job, event, not goes_on)
        if not goes_on:
            self.keeper.release(job)
            del self.running[trial_id]
        return goes_on
