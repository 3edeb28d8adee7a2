"""The driver's side of a job: it lends runs and data to workers, and stores what comes back.

No worker touches the store or the data folder. So nodes need no shared disk, every lock is taken on
one machine, and a worker that was given up for lost has no way to write.
"""

import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from dtcore.data import Selection
from dtcore.files import replacing
from dtcore.problems.base import Rows
from dtsweep.jobs.messages import Event, File, Job, KeptEpoch, Saved, SharedRows, Stored
from dtsweep.jobs.more_epochs import stored_start
from dtsweep.seen.ancestry import Ancestry
from dtsweep.seen.unseen import seen_by
from dtsweep.store.catalog import Catalog
from dtsweep.store.locks import try_lock
from dtsweep.store.records import Evaluation, EvaluationResult, Failure, Probe, ProbeResult
from dtsweep.store.scores import Score
from dtsweep.store.store import RunFolder, Store, now
from dtsweep.text.errors import UserError, explain_os_error
from dtsweep.user_code.recording.dependencies import refuse_changed
from dtsweep.user_code.reuse import add_to_footprint, begin_footprint


class StoreWriter:
    """A job holds one run's lock at a time, and none while it waits, so two never deadlock."""

    def __init__(self, store: Store, catalog: Catalog, share: Callable[[Rows], SharedRows]) -> None:
        self.store, self.catalog, self.share = store, catalog, share
        self._ancestry = Ancestry(store)
        self._locks: dict[Job, ExitStack] = {}
        self._shared: dict[Path, SharedRows] = {}

    def hear(self, job: Job, event: Event) -> tuple[Event, Stored | None]:
        """Act on the event. Returns it, or the failure that came of it, and the worker's answer."""
        try:
            if event.printed:
                with suppress(OSError):  # On a full disk, the failure must still be heard.
                    self.store.run(event.printed.run_id).append_log(*event.printed.lines)
            if event.kind == "asking" or event.keep:
                refuse_changed(next(iter(job.runs.values())).depends_on)
            if event.kind == "failed":
                self._note_failure(job, event)
            elif event.kind == "asking" and event.run_id:
                return event, self._lend(job, self.store.run(event.run_id))
            elif event.run_id:
                if isinstance(event.keep, Saved) and event.keep.record.can_go_on:
                    self.store.note_length(event.keep.record.epochs_done)
                run = self.store.run(event.run_id)
                if isinstance(event.keep, Saved) and event.keep.inputs:
                    add_to_footprint(run, job.runs[event.run_id], event.keep.inputs)
                _keep(run, event)
        except (OSError, UserError) as error:
            message = explain_os_error(error) if isinstance(error, OSError) else str(error)
            trace = traceback.format_exc()
            failed = Event(kind="failed", run_id=event.run_id, message=message, traceback=trace)
            return self.hear(job, failed)
        return event, None

    def release(self, job: Job) -> None:
        if lock := self._locks.pop(job, None):
            lock.close()

    def close(self) -> None:
        for job in list(self._locks):
            self.release(job)

    def _lend(self, job: Job, run: RunFolder) -> Stored | None:
        self.release(job)
        self._locks[job] = lock = ExitStack()
        if not lock.enter_context(try_lock(run.lock)):
            return None
        if not (job.trains or run.checkpoint.exists()):
            raise UserError(f"{run.checkpoint} is gone. Restore it.")
        run.clear_attempt()
        if not run.checkpoint.exists():
            run.set_results_aside()
        measured: dict[str | None, Score | None] = {}
        for each in job.measurements:
            if found := run.probed(each.id) if isinstance(each, Probe) else run.measured(each.id):
                measured[each.id] = (
                    found.score(job.metric) if isinstance(found, EvaluationResult) else None
                )
        settings, record, shorter, parent = job.runs[run.path.name], run.record(), None, None
        done = record.epochs_done if record and run.checkpoint.exists() else 0
        if not (done and record and record.state != "partial"):
            start = stored_start(settings, job.resources.fast, self.store, self.catalog)
            before = self.store.run(start.run_id) if start and start.epochs > done else None
            shorter = _file(before.checkpoint) if before else None
            if settings.code:
                begin_footprint(run, settings, self.catalog, before)
        needed = job.epochs_read(run.path.name, measured)
        wanted = {*needed, *job.keep_epochs}  # One beyond the checkpoint is of a lost attempt.
        unkept = sorted(n for n in wanted if n > done or not run.kept(n).exists())
        if settings.init_from and (unkept or not run.checkpoint.exists()):
            parent = _file(self.store.run(settings.init_from).checkpoint)
            if parent is None:
                raise UserError(f"The weights of its parent, {settings.init_from}, are gone.")
        return Stored(
            checkpoint=_file(run.checkpoint),
            shorter=shorter,
            parent=parent,
            record=record,
            kept={n: file for n in needed - {*unkept} if (file := _file(run.kept(n)))},
            unkept=tuple(unkept),
            measured=measured,
            rows={each: self._rows(each) for each in job.selections()},
            seen={
                each.id: seen_by(settings, each, self._ancestry, self.catalog)
                for each in job.measurements
                if isinstance(each, Evaluation) and each.may_repeat and each.id not in measured
            },
        )

    def _rows(self, selection: Selection) -> SharedRows:
        if (file := self.catalog.file(selection)) not in self._shared:
            self._shared[file] = self.share(self.catalog.rows(selection))
        return self._shared[file]

    def _note_failure(self, job: Job, event: Event) -> None:
        for run_id in [event.run_id] if event.run_id else job.runs:
            with suppress(OSError):  # The disk may be full.
                run = self.store.run(run_id)
                run.save_failure(Failure(error=event.message, node=event.node, time=now()))
                run.append_log(f"failed\n{event.traceback}")


def _file(file: Path) -> File | None:
    return File(np.fromfile(file, np.uint8), str(file)) if file.exists() else None


def _keep(run: RunFolder, event: Event) -> None:
    match event.keep:
        case Saved(record, checkpoint):
            if checkpoint is not None:
                with replacing(run.checkpoint) as file:
                    file.write(checkpoint.data)
            run.save_record(record)
        case KeptEpoch(epochs, content):
            with replacing(run.kept(epochs)) as file:
                file.write(content.data)
        case EvaluationResult():
            run.save_measured(event.keep)
        case ProbeResult():
            run.save_probed(event.keep)
    if event.log:
        run.append_log(*event.log)
