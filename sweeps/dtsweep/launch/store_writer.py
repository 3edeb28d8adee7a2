"""The driver's side of a job: it sends runs and data to workers, and stores what comes back.

No worker touches the store or the data folder. So nodes need no shared disk, every lock is taken on
one machine, and a worker that was wrongly taken for dead has no way to write.
"""

import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

import numpy as np

from dtcore.data import Selection
from dtcore.files import atomic_write
from dtcore.problems.base import Rows
from dtsweep.jobs.messages import (
    CheckpointFile,
    EpochToStore,
    Event,
    Job,
    RunToStore,
    SharedRows,
    StoredRun,
)
from dtsweep.jobs.more_epochs import stored_start
from dtsweep.seen.ancestry import Ancestry
from dtsweep.seen.unseen import seen_by
from dtsweep.store.catalog import Catalog
from dtsweep.store.locks import try_lock
from dtsweep.store.measurements import Evaluation, EvaluationResult, ProbeResult
from dtsweep.store.run_records import Failure
from dtsweep.store.scores import Score
from dtsweep.store.store import RunFolder, Store, now
from dtsweep.text.errors import UserError, explain_os_error
from dtsweep.user_code.recording.dependencies import refuse_changed
from dtsweep.user_code.reuse import add_to_footprint, begin_footprint


class StoreWriter:
    """A job holds one run's lock at a time, and none while it waits, so jobs never deadlock."""

    def __init__(self, store: Store, catalog: Catalog, share: Callable[[Rows], SharedRows]) -> None:
        self.store, self.catalog, self.share = store, catalog, share
        self._ancestry = Ancestry(store)
        self._locks: dict[Job, ExitStack] = {}
        self._shared_rows: dict[Path, SharedRows] = {}

    def handle_event(self, job: Job, event: Event) -> tuple[Event, StoredRun | None]:
        """Act on the event. Return it, or a failure if that went wrong, and the worker's answer."""
        try:
            if event.printed:
                with suppress(OSError):  # On a full disk, a failure must still be reported.
                    self.store.run(event.printed.run_id).append_log(*event.printed.lines)
            if event.kind == "asking" or event.keep:
                refuse_changed(next(iter(job.runs.values())).depends_on)
            if event.kind == "failed":
                self._save_failure(job, event)
            elif event.kind == "asking" and event.run_id:
                return event, self._lock_and_read(job, event.run_id)
            elif event.run_id:
                self._save(job, event.run_id, event)
        except (OSError, UserError) as error:
            message = explain_os_error(error) if isinstance(error, OSError) else str(error)
            trace = traceback.format_exc()
            failure = Event(kind="failed", run_id=event.run_id, message=message, traceback=trace)
            return self.handle_event(job, failure)
        return event, None

    def unlock(self, job: Job) -> None:
        if lock := self._locks.pop(job, None):
            lock.close()

    def close(self) -> None:
        for job in list(self._locks):
            self.unlock(job)

    def _lock_and_read(self, job: Job, run_id: str) -> StoredRun | None:
        """Return all that a worker needs to continue the run, or None if another job has it."""
        run, settings = self.store.run(run_id), job.runs[run_id]
        self.unlock(job)
        self._locks[job] = lock = ExitStack()
        if not lock.enter_context(try_lock(run.lock)):
            return None
        has_checkpoint = run.checkpoint.exists()
        if not (job.trains or has_checkpoint):
            raise UserError(f"{run.checkpoint} is gone. Restore it.")
        run.clear_attempt()
        if not has_checkpoint:
            run.set_results_aside()
        scores = _stored_scores(job, run)
        record = run.record()
        done = record.epochs_done if record and has_checkpoint else 0
        shorter = parent = None
        if not done or (record and record.state == "partial"):
            start = stored_start(settings, job.resources.fast, self.store, self.catalog)
            shorter_run = self.store.run(start.run_id) if start and start.epochs > done else None
            shorter = _read(shorter_run.checkpoint) if shorter_run else None
            if settings.code:
                begin_footprint(run, settings, self.catalog, shorter_run)
        epochs_to_test = job.epochs_read(run_id, scores)
        # An epoch that is stored beyond the checkpoint was left by an attempt that died.
        epochs = {*epochs_to_test, *job.keep_epochs}
        missing = {
            epoch for epoch in epochs if epoch > done or not run.epoch_checkpoint(epoch).exists()
        }
        if settings.init_from and (missing or not has_checkpoint):
            parent = _read(self.store.run(settings.init_from).checkpoint)
            if parent is None:
                raise UserError(f"The weights of its parent, {settings.init_from}, are gone.")
        return StoredRun(
            checkpoint=_read(run.checkpoint),
            shorter=shorter,
            parent=parent,
            record=record,
            kept={
                n: file
                for n in epochs_to_test - missing
                if (file := _read(run.epoch_checkpoint(n)))
            },
            unkept=tuple(sorted(missing)),
            measured=scores,
            rows={selection: self._rows(selection) for selection in job.selections()},
            seen={
                test.id: seen_by(settings, test, self._ancestry, self.catalog)
                for test in job.measurements
                if isinstance(test, Evaluation) and test.may_repeat and test.id not in scores
            },
        )

    def _rows(self, selection: Selection) -> SharedRows:
        if (file := self.catalog.file(selection)) not in self._shared_rows:
            self._shared_rows[file] = self.share(self.catalog.rows(selection))
        return self._shared_rows[file]

    def _save(self, job: Job, run_id: str, event: Event) -> None:
        run = self.store.run(run_id)
        match event.keep:
            case RunToStore(record, checkpoint, inputs):
                if record.can_go_on:
                    self.store.note_length(record.epochs_done)
                if inputs:
                    add_to_footprint(run, job.runs[run_id], inputs)
                if checkpoint is not None:
                    with atomic_write(run.checkpoint) as file:
                        file.write(checkpoint.data)
                run.save_record(record)
            case EpochToStore(epoch, content):
                with atomic_write(run.epoch_checkpoint(epoch)) as file:
                    file.write(content.data)
            case EvaluationResult():
                run.save_measured(event.keep)
            case ProbeResult():
                run.save_probed(event.keep)
        if event.log:
            run.append_log(*event.log)

    def _save_failure(self, job: Job, event: Event) -> None:
        for run_id in [event.run_id] if event.run_id else job.runs:
            with suppress(OSError):  # The disk may be full.
                run = self.store.run(run_id)
                run.save_failure(Failure(error=event.message, node=event.node, time=now()))
                run.append_log(f"failed\n{event.traceback}")


def _stored_scores(job: Job, run: RunFolder) -> dict[str | None, Score | None]:
    """Return the job's stored measurements by id: a score for a test, and None for a probe."""
    scores: dict[str | None, Score | None] = {}
    for measurement in job.measurements:
        if isinstance(measurement, Evaluation):
            if result := run.measured(measurement.id):
                scores[measurement.id] = result.score(job.metric)
        elif run.probed(measurement.id):
            scores[measurement.id] = None
    return scores


def _read(path: Path) -> CheckpointFile | None:
    return CheckpointFile(np.fromfile(path, np.uint8), str(path)) if path.exists() else None
