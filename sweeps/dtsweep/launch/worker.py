"""Doing a job on a worker: train what is missing, then measure what is missing.

Each run starts from what the driver has stored of it, so a job that is retried, resumed or shared
with another sweep needs no special case. All that is to be kept goes back in events.
"""

import time
import traceback
import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch

from dtcore.cards import UNREPEATABLE, free_memory, gpu_trouble, has_failed
from dtcore.checkpoint import Checkpoint, CheckpointError, SavingSchedule
from dtcore.config import Settings
from dtcore.data import Examples, Selection, Splits, mixed_selections, training_selections
from dtcore.devices import Arithmetic, arithmetic_for, tested_in
from dtcore.kernels import fast_paths
from dtcore.kernels.fast_paths import SlowPathWarning
from dtcore.networks import Network
from dtcore.plugins.classes import USERS_ERRORS, PluginError, code_of, explained
from dtcore.run import build_network
from dtcore.train import train_epochs
from dtsweep.datasets.catalog import examples_among
from dtsweep.dependencies import refuse_other
from dtsweep.errors import LESS_MEMORY, UserError, explain_os_error, unusable_gpu
from dtsweep.grid.nets import facts_of
from dtsweep.jobs import Event, File, Job, Saved, Stored
from dtsweep.launch.machine import Worker
from dtsweep.launch.measuring import probed, tested
from dtsweep.launch.shipping import OtherCodeError
from dtsweep.scores import Cost, Metric, Score
from dtsweep.store.records import (
    Evaluation,
    Measured,
    Measurement,
    Probed,
)
from dtsweep.store.weights import record_of

ASK_AGAIN_SECONDS = 0.5

Result = TypeVar("Result")
Steps = Generator[Event, Stored | None, Result]
"""Work that yields events, and is sent the driver's answer to each."""


def work(job: Job, worker: Worker) -> Steps[None]:
    """Do the job a step at a time. An error of its own is not raised, but is its last event."""
    torch.set_num_threads(worker.threads)
    with fast_paths.without(*(() if job.resources.fast else fast_paths.ALL)):
        yield from _work(job, worker)


def _work(job: Job, worker: Worker) -> Steps[None]:
    run_id = None
    try:
        if worker.gpus and (trouble := gpu_trouble()):  # It joined after the sweep had begun.
            raise unusable_gpu(worker.node, trouble)
        settings = next(iter(job.runs.values()))
        worker.admit(settings.classes, alone=False)
        if code_of(settings.classes) != settings.code:
            raise UserError(f"{worker.node} imports other code for the spec's own classes.")
        refuse_other(settings.depends_on, settings.classes, lambda: build_network(settings))
        for rung in job.rungs:
            scores = []
            for run_id in job.runs:
                run = yield from _borrow(job, run_id, worker)
                checkpoint = yield from run.train(rung)
                if checkpoint.diverged:
                    yield Event(kind="diverged")
                    return
                if len(checkpoint.history) > rung:
                    break  # Another sweep has trained past it, and pruning would save nothing.
                tests = (each for each in job.measurements if isinstance(each, Evaluation))
                own = [run.tested(checkpoint, each).score(job.metric) for each in tests]
                scores += _with_cost(own, job.cost, checkpoint, run.settings)
            else:
                yield Event(kind="rung", epochs_done=rung, score=Score.mean(scores))
        scores = []
        for run_id in job.runs:
            run = yield from _borrow(job, run_id, worker)
            checkpoint = yield from run.train(run.settings.epochs)
            if checkpoint.diverged:
                yield Event(kind="diverged")
                return
            measured = yield from run.measure(checkpoint, job.measurements, job.metric)
            scores += _with_cost(
                filter(None, measured.values()), job.cost, checkpoint, run.settings
            )
    except OtherCodeError:
        yield Event(kind="unfit", spoiled=True)
    except USERS_ERRORS as error:
        if any(at.name == "sigterm_handler" for at in traceback.extract_tb(error.__traceback__)):
            raise  # Ray ends a worker with SystemExit, as when its job is preempted.
        yield Event(
            kind="failed",
            run_id=run_id,
            node=worker.node,
            message=_describe(error),
            traceback=traceback.format_exc(),
            spoiled=has_failed(worker.device, error),
        )
    else:
        yield Event(kind="done", score=Score.mean(scores) if scores else None)


def _with_cost(
    scores: Iterable[Score], cost: Cost | None, checkpoint: Checkpoint, settings: Settings
) -> list[Score]:
    if cost is None:
        return list(scores)
    seconds = sum(epoch.seconds for epoch in checkpoint.history)
    spent = seconds if cost == "seconds" else facts_of(settings).parameters
    return [replace(score, cost=spent) for score in scores]


def _opened(file: File | None) -> Checkpoint | None:
    return Checkpoint.from_bytes(file.content.data, file.path) if file else None


def _borrow(job: Job, run_id: str, worker: Worker) -> Steps["_Run"]:
    while (stored := (yield Event(kind="asking", run_id=run_id))) is None:
        yield Event(kind="waiting", run_id=run_id)
        time.sleep(ASK_AGAIN_SECONDS)
    free_memory(worker.device)
    return _Run(run_id, job.runs[run_id], stored, worker)


@dataclass(frozen=True)
class _Run:
    id: str
    settings: Settings
    stored: Stored
    worker: Worker

    def train(self, epochs: int) -> Steps[Checkpoint]:
        """Train until `epochs` are done."""
        settings, worker, stored = self.settings, self.worker, self.stored
        checkpoint = _opened(stored.checkpoint)
        done = len(checkpoint.history) if checkpoint else 0
        if checkpoint and not checkpoint.imported and stored.record != record_of(checkpoint):
            yield self._event("keeping", done, keep=Saved(record_of(checkpoint)))
        if checkpoint and (checkpoint.finished or done >= epochs):
            return checkpoint

        worker.admit(settings.classes)
        with suppress(CheckpointError):  # That is the other run's loss, and only costs time here.
            shorter = _opened(stored.shorter)
            if shorter and shorter.optimizer and done < len(shorter.history) < epochs:
                checkpoint = replace(shorter, settings=settings, train_accuracy=None)
                done = len(shorter.history)

        segment = worker.segment(settings, self._arithmetic(checkpoint), done)
        earlier = checkpoint.provenance if checkpoint else ()
        where = f"from epoch {done} on {segment.node}, {segment.device}, {segment.precision}"
        yield self._event("started", done, warnings=segment.warnings, log=(where,))

        splits = Splits(*map(self._examples, training_selections(settings)))
        mixed, parent = [*map(self._examples, mixed_selections(settings))], _opened(stored.parent)
        if parent and not parent.finished:
            raise UserError(f"Its parent, {settings.init_from}, has not finished training.")
        trained = _with_warnings(
            train_epochs(
                settings,
                splits,
                worker.device,
                checkpoint,
                mixed=mixed,
                parent=parent,
                pause_at=epochs,
            )
        )
        schedule, unlogged = SavingSchedule(), []
        for checkpoint, slow in trained:
            segment = replace(segment, warnings=tuple(dict.fromkeys((*segment.warnings, *slow))))
            epoch, done = checkpoint.history[-1], len(checkpoint.history)
            unlogged.append(f"epoch {epoch.epoch}: loss {epoch.loss}, val {epoch.val_accuracy}")
            event = self._event("epoch", done, epoch=epoch, warnings=slow)
            if done < epochs and not schedule.wants(checkpoint):
                yield event
                continue
            with schedule.timed():  # Until the driver has written it, and asks for the next step.
                latest = replace(checkpoint, provenance=(*earlier, asdict(segment)))
                saved = Saved(record_of(latest), np.frombuffer(latest.as_bytes(), np.uint8))
                yield replace(event, keep=saved, log=tuple(unlogged))
            unlogged.clear()
            if done >= epochs:
                break
        assert checkpoint is not None
        return checkpoint

    def measure(
        self, checkpoint: Checkpoint, wanted: tuple[Measurement, ...], metric: Metric
    ) -> Steps[dict[str | None, Score | None]]:
        """Make the measurements that are missing. Returns every one's score, by its id."""
        scores, done = dict(self.stored.measured), len(checkpoint.history)
        for each in sorted(wanted, key=lambda each: len(each.metrics)):  # Importing is for good.
            if each.id not in scores:
                yield self._event("evaluating", done, message=each.name)
                result = self._measured(checkpoint, each)
                scores[each.id] = result.score(metric) if isinstance(result, Measured) else None
                yield self._event("keeping", done, keep=result)
        return scores

    def tested(self, checkpoint: Checkpoint, wanted: Evaluation) -> Measured:
        return tested(*self._subject(checkpoint, wanted), wanted, self.stored.seen.get(wanted.id))

    def _measured(self, checkpoint: Checkpoint, wanted: Measurement) -> Measured | Probed:
        if isinstance(wanted, Evaluation):
            return self.tested(checkpoint, wanted)
        return probed(*self._subject(checkpoint, wanted), wanted)

    def _subject(
        self, checkpoint: Checkpoint, wanted: Measurement
    ) -> tuple[Network, Settings, Examples]:
        self.worker.admit([*self.settings.classes, *wanted.metrics])
        network = (
            replace(checkpoint, settings=self.settings)
            .network(wanted.checkpoint)
            .to(self.worker.device)
        )
        examples = self._examples(wanted.selection)
        if examples.split == "validation":  # Here they serve as a test.
            examples = replace(examples, split="test")
        return network, tested_in(self.settings, self._arithmetic(checkpoint)), examples

    def _arithmetic(self, checkpoint: Checkpoint | None) -> Arithmetic:
        begun_in = checkpoint.arithmetic if checkpoint else ""
        return arithmetic_for(self.settings, self.worker.device, begun_in)

    def _examples(self, selection: Selection) -> Examples:
        return examples_among(self.stored.rows[selection](), selection)

    def _event(self, kind: Any, done: int, **others: Any) -> Event:
        return Event(kind=kind, run_id=self.id, epochs_done=done, **others)


def _with_warnings(epochs: Iterator[Checkpoint]) -> Iterator[tuple[Checkpoint, tuple[str, ...]]]:
    """Each epoch, with what it said of fast paths that it lacked, and of what cannot repeat."""
    while True:
        with warnings.catch_warnings(
            record=True, action="default", category=SlowPathWarning
        ) as said:
            warnings.filterwarnings("default", f".*{UNREPEATABLE}")
            checkpoint = next(epochs, None)
        if checkpoint is None:
            return
        slow = [str(each.message) for each in said if each.category is SlowPathWarning]
        texts = (str(each.message).partition(f" {UNREPEATABLE}") for each in said)
        varying = (
            f"This run will not repeat on a GPU, because of {name}."
            for name, found, _ in texts
            if found
        )
        yield checkpoint, (*slow, *varying)


def _describe(error: BaseException) -> str:
    if isinstance(error, OSError):
        return explain_os_error(error)
    if isinstance(error, CheckpointError | PluginError | UserError):
        return str(error)
    first_line = str(error).partition("\n")[0]
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in first_line:
        return f"It ran out of memory. {LESS_MEMORY}"
    return explained(error)
