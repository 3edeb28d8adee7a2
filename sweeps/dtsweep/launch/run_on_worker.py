"""A run that the driver has lent to a worker: training it, keeping its epochs, and measuring it."""

import warnings
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError, SavingSchedule
from dtcore.config import Settings
from dtcore.data import Examples, Selection, Splits, mixed_selections, training_selections
from dtcore.devices.cuda import UNREPEATABLE
from dtcore.devices.precision import Arithmetic, arithmetic_for, tested_in
from dtcore.evaluate.flops import NeedsValuesError
from dtcore.kernels.fast_paths import SlowPathWarning
from dtcore.networks import Network
from dtcore.train.loop import train_epochs
from dtsweep.jobs.messages import Bytes, Event, File, KeptEpoch, Saved, Stored
from dtsweep.launch.machine import Worker
from dtsweep.launch.run_tests import counted, probed, tested
from dtsweep.store.catalog import examples_among
from dtsweep.store.records import (
    Evaluation,
    EvaluationResult,
    Measurement,
    ProbeResult,
)
from dtsweep.store.scores import Metric, Score
from dtsweep.store.weights import record_of, timeless
from dtsweep.text.errors import UserError
from dtsweep.user_code.recording.dependencies import Recorder, changed_since
from dtsweep.user_code.warm_up import rehearse

Result = TypeVar("Result")
Steps = Generator[Event, Stored | None, Result]
"""Work that yields events, and is sent the driver's answer to each."""


@dataclass(frozen=True)
class RunOnWorker:
    id: str
    settings: Settings
    stored: Stored
    worker: Worker
    kept: dict[int, Bytes] = field(default_factory=dict)
    """The epochs that it has sent to be kept."""

    def train(self, epochs: int) -> Steps[Checkpoint]:
        """Train until `epochs` are done."""
        settings, worker, stored = self.settings, self.worker, self.stored
        checkpoint = _opened(stored.checkpoint)
        done = len(checkpoint.history) if checkpoint else 0
        if checkpoint and not checkpoint.imported and stored.record != record_of(checkpoint):
            yield self._event("keeping", done, keep=Saved(record_of(checkpoint)))
        if checkpoint and (checkpoint.finished or done >= epochs):
            return checkpoint

        recorder = self._begin()
        with suppress(CheckpointError):  # That is the other run's loss, and only costs time here.
            shorter = _opened(stored.shorter)
            first = min([epochs, *stored.unkept])
            if shorter and shorter.optimizer and done < len(shorter.history) < first:
                checkpoint = replace(shorter, settings=settings, train_accuracy=None)
                done = len(shorter.history)

        segment = worker.segment(settings, self._arithmetic(checkpoint), done)
        earlier = checkpoint.provenance if checkpoint else ()
        where = f"from epoch {done} on {segment.node}, {segment.device}, {segment.precision}"
        yield self._event("started", done, warnings=segment.warnings, log=(where,))

        trained = _with_warnings(self._epochs(checkpoint, epochs), recorder)
        schedule, unlogged = SavingSchedule(), []
        for checkpoint, slow in trained:
            segment = replace(segment, warnings=tuple(dict.fromkeys((*segment.warnings, *slow))))
            epoch, done = checkpoint.history[-1], len(checkpoint.history)
            unlogged.append(f"epoch {epoch.epoch}: loss {epoch.loss}, val {epoch.val_accuracy}")
            if done in stored.unkept:
                yield self._keeping(checkpoint)
            event = self._event("epoch", done, epoch=epoch, warnings=slow)
            if done < epochs and not schedule.wants(checkpoint):
                yield event
                continue
            with schedule.timed():  # Until the driver has written it, and asks for the next step.
                latest = replace(checkpoint, provenance=(*earlier, asdict(segment)))
                content = np.frombuffer(latest.as_bytes(), np.uint8)
                saved = Saved(
                    record_of(latest), content, recorder.inputs_beyond(settings.depends_on)
                )
                yield replace(event, keep=saved, log=tuple(unlogged))
            unlogged.clear()
            if done >= epochs:
                break
        assert checkpoint is not None
        return checkpoint

    def keep_missing(self) -> Steps[None]:
        """Train again from the start, for the epochs that were not kept. The run stays as it is."""
        if not (missing := set(self.stored.unkept) - self.kept.keys()):
            return
        recorder = self._begin()
        yield self._event("started", 0, log=(f"again from epoch 0, to keep {sorted(missing)}",))
        for checkpoint, _ in _with_warnings(self._epochs(None, max(missing)), recorder):
            done = len(checkpoint.history)
            yield self._event("epoch", done, epoch=checkpoint.history[-1])
            if done in missing:
                yield self._keeping(checkpoint)
            if done == max(missing):
                return
        raise UserError(f"Trained again to keep epoch {max(missing)}, it diverged before that.")

    def measure(
        self, checkpoint: Checkpoint, wanted: tuple[Measurement, ...], metric: Metric
    ) -> Steps[dict[str | None, Score | None]]:
        """Make the measurements that are missing. Returns every one's score, by its id."""
        scores, done = dict(self.stored.measured), len(checkpoint.history)
        for each in sorted(wanted, key=lambda each: len(each.metrics)):  # Importing is for good.
            if each.id not in scores:
                yield self._event("evaluating", done, message=each.name)
                result = yield from self._measured(checkpoint, each)
                scores[each.id] = (
                    result.score(metric) if isinstance(result, EvaluationResult) else None
                )
                yield self._event("keeping", done, keep=result)
        return scores

    def tested(self, checkpoint: Checkpoint, wanted: Evaluation) -> EvaluationResult:
        return tested(*self._subject(checkpoint, wanted), wanted, self.stored.seen.get(wanted.id))

    def _measured(
        self, checkpoint: Checkpoint, wanted: Measurement
    ) -> Steps[EvaluationResult | ProbeResult]:
        holder = self._holding(checkpoint, wanted)
        if not isinstance(wanted, Evaluation):
            return probed(*self._subject(holder, wanted), wanted)
        drifted = timeless(holder.history) != timeless(checkpoint.history[: len(holder.history)])
        result = replace(self.tested(holder, wanted), drifted=drifted)
        count = partial(
            counted, checkpoint, self.settings, self._examples(wanted.selection), wanted
        )
        try:
            return replace(result, flops=count(may_run=False))
        except NeedsValuesError:  # Running it may take more memory than the test did.
            yield self._event("keeping", len(checkpoint.history), keep=result)
        return replace(result, flops=count(may_run=True))

    def _subject(
        self, checkpoint: Checkpoint, wanted: Measurement
    ) -> tuple[Network, Settings, Examples]:
        self._begin(*wanted.metrics)
        holder = replace(self._holding(checkpoint, wanted), settings=self.settings)
        network = holder.network("best" if wanted.checkpoint == "best" else "last")
        network.to(self.worker.device)
        examples = self._examples(wanted.selection)
        if examples.split == "validation":  # Here they serve as a test.
            examples = replace(examples, split="test")
        return network, tested_in(self.settings, self._arithmetic(checkpoint)), examples

    def _begin(self, *metrics: str) -> Recorder:
        """Ready the user's code, on a node that may have other inputs than the driver has."""
        settings = self.settings
        self.worker.admit([*settings.classes, *metrics])
        recorder = Recorder(settings.classes, dict(settings.own).values())
        with recorder.recording():
            rehearse(settings, self.worker.device)
        found = recorder.dependencies() if settings.depends_on else ()
        if names := changed_since(settings.depends_on, found):
            cause = f"This node has another {names[0]} than the one that the run's id has."
            raise UserError(f"{cause} Give every node the same as the driver.")
        return recorder

    def _holding(self, checkpoint: Checkpoint, wanted: Measurement) -> Checkpoint:
        """The checkpoint that has the weights which it wants."""
        epochs = wanted.checkpoint
        if isinstance(epochs, str) or epochs == len(checkpoint.history):
            return checkpoint
        file = self.stored.kept.get(epochs) or File(self.kept[epochs], "")
        return Checkpoint.from_bytes(file.content.data, file.path)

    def _epochs(self, resume: Checkpoint | None, pause_at: int) -> Iterator[Checkpoint]:
        settings, parent = self.settings, _opened(self.stored.parent)
        if parent and not parent.finished:
            raise UserError(f"Its parent, {settings.init_from}, has not finished training.")
        splits = Splits(*map(self._examples, training_selections(settings)))
        mixed, device = [*map(self._examples, mixed_selections(settings))], self.worker.device
        return train_epochs(
            settings, splits, device, resume, mixed=mixed, parent=parent, pause_at=pause_at
        )

    def _keeping(self, checkpoint: Checkpoint) -> Event:
        done, slim = (
            len(checkpoint.history),
            replace(checkpoint, best=checkpoint.last, optimizer={}),
        )
        self.kept[done] = np.frombuffer(slim.as_bytes(), np.uint8)
        return self._event("keeping", done, keep=KeptEpoch(done, self.kept[done]))

    def _arithmetic(self, checkpoint: Checkpoint | None) -> Arithmetic:
        begun_in = checkpoint.arithmetic if checkpoint else ""
        return arithmetic_for(self.settings, self.worker.device, begun_in)

    def _examples(self, selection: Selection) -> Examples:
        return examples_among(self.stored.rows[selection](), selection)

    def _event(self, kind: Any, done: int, **others: Any) -> Event:
        return Event(kind=kind, run_id=self.id, epochs_done=done, **others)


def _with_warnings(
    epochs: Iterator[Checkpoint], recorder: Recorder
) -> Iterator[tuple[Checkpoint, tuple[str, ...]]]:
    """Each epoch, with what it said of fast paths that it lacked, and of what cannot repeat."""
    while True:
        with warnings.catch_warnings(
            record=True, action="default", category=SlowPathWarning
        ) as said:
            warnings.filterwarnings("default", f".*{UNREPEATABLE}")
            with recorder.recording():
                checkpoint = next(epochs, None)
        for each in said:
            if each.category is not SlowPathWarning and UNREPEATABLE not in str(each.message):
                warnings.showwarning(each.message, each.category, each.filename, each.lineno)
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


def _opened(file: File | None) -> Checkpoint | None:
    return Checkpoint.from_bytes(file.content.data, file.path) if file else None
