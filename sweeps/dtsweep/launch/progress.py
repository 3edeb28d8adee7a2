"""Live progress of a launch. A log file gets plain lines in place of bars."""

import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dtsweep.jobs.messages import Event, Job
from dtsweep.store.measurements import Evaluation
from dtsweep.text.terminal import err
from dtsweep.text.words import counted, duration, percent

MAX_BARS = 12
QUIET_SECONDS = 30
"""Without bars, a line of progress is printed after this long a silence."""
SHARE_TO_ESTIMATE = 0.03
"""The time left is estimated only once this share of a stage has been timed."""

log = logging.getLogger(__name__)


class Stage(NamedTuple):
    """A grid counts its jobs. A search does not know them in advance, and tells its share done."""

    title: str
    jobs: int = 0
    share_done: Callable[[], float] | None = None
    seconds_left: Callable[[], float] | None = None
    """The time left of a budget in hours. Without one, it is estimated from the pace so far."""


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
        self._stage, self._jobs_ended = Stage(""), 0
        self._first_share = self._share = 0.0
        self._began = self._stage_began = self._printed_at = time.monotonic()

    def start_stage(self, stage: Stage) -> None:
        self._stage, self._stage_began, self._jobs_ended = stage, time.monotonic(), 0
        self._first_share = self._share = stage.share_done() if stage.share_done else 0
        total = 1 if stage.jobs or stage.share_done else None
        note = f"0 of {stage.jobs:,}" if stage.jobs else ""
        self.update(
            self._overall, description=stage.title, completed=self._share, total=total, note=note
        )
        if self.disable:
            self._print(f"{stage.title}: {stage.jobs:,} to do" if stage.jobs else stage.title)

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
        position = self._advance()
        self._print(f"{position}  {job.label}: {note}", "red" if event.kind == "failed" else None)

    def _advance(self) -> str:
        """Move the overall bar, and return in words how far the stage has got."""
        stage = self._stage
        if stage.share_done is None:
            self._share = self._jobs_ended / stage.jobs
            position = f"{self._jobs_ended:,} of {stage.jobs:,}"
            note = f"{position}{self._time_left()}"
        else:
            self._share = max(self._share, stage.share_done())  # Its estimate may step back.
            position = note = f"{self._share:.0%}{self._time_left()}"
        self.update(self._overall, completed=self._share, note=note)
        return position

    def _time_left(self) -> str:
        if self._stage.seconds_left:
            return f", at most {duration(max(0, self._stage.seconds_left()))} left"
        done = self._share - self._first_share
        if done < SHARE_TO_ESTIMATE or self._share == 1:
            return ""
        seconds = (time.monotonic() - self._stage_began) * (1 - self._share) / done
        return f", about {duration(seconds)} left"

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
        case "epoch" if ended:
            return f"stopped after {epochs}, for lack of time"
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
        case "done" if event.score and all(
            isinstance(test, Evaluation) and test.is_objective for test in job.measurements
        ):
            return f"done, at {event.score.text}"
        case "failed":
            return f"failed. {event.message}"
    return event.kind
