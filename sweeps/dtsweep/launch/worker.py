"""Doing a job on a worker: train what is missing, then measure what is missing.

It all starts from the store, so a job that is retried, resumed or shared with another sweep needs
no special case. A worker holds one run's lock at a time, and none while it may be pruned.
"""

import time
import traceback
import warnings
from collections.abc import Generator, Iterator
from dataclasses import asdict, dataclass, replace

import torch

from dtcore.checkpoint import Checkpoint, CheckpointError, saving
from dtcore.config import Settings
from dtcore.data import Examples, Splits, training_selections
from dtcore.evaluate import Curve, evaluate
from dtcore.kernels.devices import actual_precision, has_bfloat16
from dtcore.kernels.winograd import SlowPathWarning
from dtcore.networks import Network
from dtcore.plugins.classes import all_sources, explained
from dtcore.plugins.sources import fingerprint
from dtcore.probes import probe
from dtcore.train import train_epochs
from dtsweep.datasets.catalog import Catalog
from dtsweep.errors import LESS_MEMORY, UserError, explain_os_error
from dtsweep.jobs import Event, Job, WorkerSetup
from dtsweep.launch.provenance import library_versions
from dtsweep.store.locks import try_lock
from dtsweep.store.records import (
    Evaluation,
    Measured,
    Measurement,
    Probe,
    Probed,
    RunRecord,
    Score,
    Segment,
)
from dtsweep.store.store import RunFolder, Store, now

LOCK_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Worker:
    """The place where a job runs, with what it was assigned."""

    setup: WorkerSetup
    node: str
    threads: int
    gpus: tuple[str, ...] = ()

    @property
    def device(self) -> torch.device:
        # A trial that was assigned no GPU can still see them all.
        return torch.device("cuda" if self.gpus and torch.cuda.is_available() else "cpu")

    def warnings(self, settings: Settings) -> tuple[str, ...]:
        found = []
        if self.gpus and self.device.type == "cpu":
            found += [
                f"A GPU was assigned on {self.node}, but torch cannot use it: using the CPU. "
                "With `resources: {gpu: 0}`, more trials can run at once."
            ]
        if settings.precision == "bfloat16" and not has_bfloat16(self.device):
            found += [
                f"{self.node} has no bfloat16 in hardware, so it is slow. Use precision: auto."
            ]
        return tuple(found)

    def segment(self, settings: Settings, first_epoch: int) -> Segment:
        return Segment(
            first_epoch=first_epoch,
            started=now(),
            node=self.node,
            device=self.device.type,
            gpus_assigned=self.gpus,
            threads=torch.get_num_threads(),
            precision=actual_precision(settings.precision, self.device),
            versions=library_versions(),
            commit=self.setup.commit,
            warnings=self.warnings(settings),
        )


def work(job: Job, worker: Worker) -> Generator[Event, None, None]:
    """Do the job a step at a time. It never raises: an error is its last event."""
    torch.set_num_threads(worker.threads)
    run_id = None
    try:
        store = Store(worker.setup.folders.results)
        runs = [_Run(n, each, store.run(n), worker, job.trains) for n, each in job.runs.items()]
        settings, objective = runs[0].settings, job.measurements[0]
        if fingerprint(all_sources(settings.classes)) != settings.code:
            raise UserError(f"{worker.node} imports other code for the spec's own classes.")
        for rung in job.rungs:
            scores = []
            for run in runs:
                run_id = run.id
                checkpoint = yield from run.advance(rung, ())
                if checkpoint.diverged:
                    yield Event(kind="diverged")
                    return
                if len(checkpoint.history) > rung:
                    break  # Another sweep has trained past it, and pruning would save nothing.
                assert isinstance(objective, Evaluation)
                curve = run.curve(checkpoint, objective, last_only=True)
                scores.append(Score(curve.accuracy[-1], curve.position_accuracy[-1]))
            else:
                yield Event(kind="rung", epochs_done=rung, score=Score.mean(scores))
        scores = []
        for run in runs:
            run_id = run.id
            checkpoint = yield from run.advance(run.settings.epochs, job.measurements)
            if checkpoint.diverged:
                yield Event(kind="diverged")
                return
            if measured := run.folder.measured(objective.id):
                scores.append(measured.score)
    except Exception as error:
        message, trace = _describe(error), traceback.format_exc()
        yield Event(
            kind="failed", run_id=run_id, node=worker.node, message=message, traceback=trace
        )
    else:
        yield Event(kind="done", score=Score.mean(scores) if scores else None)


@dataclass(frozen=True)
class _Run:
    id: str
    settings: Settings
    folder: RunFolder
    worker: Worker
    trains: bool

    def advance(
        self, epochs: int, wanted: tuple[Measurement, ...]
    ) -> Generator[Event, None, Checkpoint]:
        """Train until `epochs` are done, and make the measurements that are missing."""
        while True:
            with try_lock(self.folder.lock) as held:
                if held:
                    if not (self.trains or self.folder.checkpoint.exists()):
                        raise CheckpointError(f"{self.folder.checkpoint} is gone. Restore it.")
                    self.folder.begin_attempt()
                    checkpoint = yield from self._train(epochs)
                    if not checkpoint.diverged:
                        yield from self._measure(checkpoint, wanted)
                    return checkpoint
            yield Event(kind="waiting", run_id=self.id)
            time.sleep(LOCK_POLL_SECONDS)

    def curve(
        self, checkpoint: Checkpoint, wanted: Evaluation, *, last_only: bool = False
    ) -> Curve:
        last = wanted.iterations
        first = last if last_only and wanted.rule == "latest" else 1  # Other rules need them all.
        return evaluate(*self._subject(checkpoint, wanted), last, rule=wanted.rule, first=first)

    def _subject(
        self, checkpoint: Checkpoint, wanted: Measurement
    ) -> tuple[Network, Settings, Examples]:
        network = checkpoint.network(wanted.checkpoint).to(self.worker.device)
        return (
            network,
            self.settings,
            Catalog(self.worker.setup.folders.data).examples(wanted.selection),
        )

    def _train(self, epochs: int) -> Generator[Event, None, Checkpoint]:
        folder, settings, worker = self.folder, self.settings, self.worker
        checkpoint = Checkpoint.load(folder.checkpoint) if folder.checkpoint.exists() else None
        done = len(checkpoint.history) if checkpoint else 0
        if checkpoint and not checkpoint.imported and folder.record() != _record(checkpoint):
            folder.save_record(_record(checkpoint))
        if checkpoint and (checkpoint.finished or done >= epochs):
            return checkpoint

        segment = worker.segment(settings, done)
        earlier = checkpoint.provenance if checkpoint else ()
        folder.append_log(
            f"from epoch {done} on {segment.node}, {segment.device}, {segment.precision}"
        )
        yield Event(kind="started", run_id=self.id, epochs_done=done, warnings=segment.warnings)

        splits = Splits(
            *map(Catalog(worker.setup.folders.data).examples, training_selections(settings))
        )
        trained = _with_warnings(train_epochs(settings, splits, worker.device, checkpoint))
        unlogged: list[str] = []

        def save(latest: Checkpoint) -> None:
            latest = replace(latest, provenance=(*earlier, asdict(segment)))
            latest.save(folder.checkpoint)
            folder.save_record(_record(latest))
            folder.append_log(*unlogged)
            unlogged.clear()

        with saving(save) as keep:
            for checkpoint, slow in trained:
                segment = replace(
                    segment, warnings=tuple(dict.fromkeys((*segment.warnings, *slow)))
                )
                epoch, done = checkpoint.history[-1], len(checkpoint.history)
                unlogged.append(f"epoch {epoch.epoch}: loss {epoch.loss}, val {epoch.val_accuracy}")
                keep(checkpoint)
                yield Event(
                    kind="epoch", run_id=self.id, epochs_done=done, epoch=epoch, warnings=slow
                )
                if done >= epochs:
                    break
        assert checkpoint is not None
        return checkpoint

    def _measure(self, checkpoint: Checkpoint, wanted: tuple[Measurement, ...]) -> Iterator[Event]:
        folder, done = self.folder, len(checkpoint.history)
        for each in wanted:
            if folder.probed(each.id) if isinstance(each, Probe) else folder.measured(each.id):
                continue
            yield Event(kind="evaluating", run_id=self.id, epochs_done=done, message=each.name)
            began = time.perf_counter()
            if isinstance(each, Probe):
                readings = probe(*self._subject(checkpoint, each), each.options)
                seconds = time.perf_counter() - began
                folder.save_probed(Probed(probe=each, readings=readings, seconds=seconds))
            else:
                curve = self.curve(checkpoint, each)
                seconds = time.perf_counter() - began
                count = sum(weight.numel() for weight in checkpoint.network().parameters())
                measured = Measured(evaluation=each, seconds=seconds, **vars(curve))
                folder.save_measured(replace(measured, parameters=count))


def _with_warnings(epochs: Iterator[Checkpoint]) -> Iterator[tuple[Checkpoint, tuple[str, ...]]]:
    """Each epoch, with what it said about faster ways that it could not use."""
    while True:
        with warnings.catch_warnings(
            record=True, action="default", category=SlowPathWarning
        ) as said:
            checkpoint = next(epochs, None)
        if checkpoint is None:
            return
        yield checkpoint, tuple(str(w.message) for w in said if w.category is SlowPathWarning)


def _record(checkpoint: Checkpoint) -> RunRecord:
    finished = checkpoint.finished
    return RunRecord(
        settings=checkpoint.settings,
        state="diverged" if checkpoint.diverged else "complete" if finished else "partial",
        history=checkpoint.history,
        train_accuracy=checkpoint.train_accuracy,
        segments=tuple(Segment(**segment) for segment in checkpoint.provenance),
    )


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, CheckpointError | UserError):
        return str(error)
    first_line = str(error).partition("\n")[0]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in first_line:
        return f"It ran out of memory. {LESS_MEMORY}"
    return explained(error)
