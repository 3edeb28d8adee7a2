"""Live progress of a launch. A log file gets plain lines in place of bars."""

import logging
import time

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dtsweep.jobs.messages import Event, Job
from dtsweep.text.terminal import err
from dtsweep.text.words import counted, duration, percent

MAX_BARS = 12
QUIET_SECONDS = 30
"""Without bars, a line of progress is printed after this long a silence."""

log = logging.getLogger(__name__)


class LiveProgress(Progress):
    def __init__(self, *, plain: bool = False) -> None:
        super().__init__(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TimeElapsedColumn(),
            TextColumn("{task.fields[note]}", markup=False),
            console=err,
            transient=True,
            refresh_per_second=2,
            disable=plain or not err.is_terminal,
        )
        self._overall = self.add_task("Preparing data", total=None, note="")
        self._bars: dict[Job, TaskID] = {}
        self._epochs_by_run: dict[Job, dict[str, int]] = {}
        self._warned: set[str] = set()
        self._jobs_ended = self._jobs = 0
        self._began = self._printed_at = time.monotonic()

    def start_stage(self, title: str, jobs: int) -> None:
        self._jobs_ended, self._jobs = 0, jobs
        note = f"0 of {jobs:,}" if jobs else ""
        self.update(self._overall, description=title, completed=0, total=jobs or None, note=note)
        if self.disable:
            self._print(f"{title}: {jobs:,} to do" if jobs else title)

    def on_start(self, job: Job) -> None:
        total = sum(settings.epochs for settings in job.runs.values())
        self._epochs_by_run[job] = {}
        bar = self.add_task(f"  {job.label}", total=total, note="starting", visible=False)
        self._bars[job] = bar
        self._show_oldest_bars()

    def on_event(self, job: Job, event: Event, ended: bool) -> None:
        for warning in set(event.warnings) - self._warned:
            self._warned.add(warning)
            log.warning(warning)
        epochs = self._epochs_by_run[job]
        if event.run_id and event.epochs_done:
            epochs[event.run_id] = event.epochs_done
        if event.kind in ("asking", "keeping"):
            return
        note = _describe(job, event, ended)
        if not ended:
            self.update(self._bars[job], completed=sum(epochs.values()), note=note)
            if self.disable and time.monotonic() - self._printed_at > QUIET_SECONDS:
                self._print(f"{job.label}: {note}")
            return
        self.remove_task(self._bars.pop(job))
        del self._epochs_by_run[job]
        self._show_oldest_bars()
        self._jobs_ended += 1
        self._jobs = max(self._jobs, self._jobs_ended)  # A pruned sample may be resumed.
        count = f"{self._jobs_ended:,} of {self._jobs:,}"
        self.update(self._overall, completed=self._jobs_ended, note=count)
        self._print(f"{count}  {job.label}: {note}", "red" if event.kind == "failed" else None)

    def _show_oldest_bars(self) -> None:
        for bar in list(self._bars.values())[:MAX_BARS]:
            self.update(bar, visible=True)

    def _print(self, line: str, style: str | None = None) -> None:
        self._printed_at = time.monotonic()
        err.print(f"[{duration(self._printed_at - self._began):>8}] {line}", style=style)


def _describe(job: Job, event: Event, ended: bool) -> str:
    epochs = counted(event.epochs_done, "epoch")
    match event.kind:
        case "waiting":
            return "waiting for another sweep that is training it"
        case "started":
            return f"resuming after {epochs}" if event.epochs_done else "training"
        case "epoch":
            epoch = event.epoch
            if epoch is None or epoch.val_accuracy is None:
                return "diverged"
            done = f"epoch {event.epochs_done} of {job.runs[event.run_id or ''].epochs}"
            steps = f", {epoch.steps:.1f} steps" if epoch.steps else ""
            return f"{done}, loss {epoch.loss:.3g}, validation {percent(epoch.val_accuracy)}{steps}"
        case "evaluating":
            return f"testing on {event.message}"
        case "rung" if event.score:
            return f"{'pruned' if ended else 'goes on'} after {epochs}, at {event.score.text}"
        case "failed":
            return f"failed. {event.message}"
    return event.kind
