"""One run on a worker: training it, saving numbered epochs, and measuring it."""

from collections.abc import Generator
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError, SavingSchedule
from dtcore.config import Settings
from dtcore.data import Examples, Selection
from dtcore.devices.precision import Arithmetic, arithmetic_for, with_test_precision
from dtcore.evaluate.flops import NeedsValuesError
from dtcore.networks import Network
from dtcore.train.execution import Execution
from dtsweep.jobs.messages import Bytes, CheckpointFile, EpochToStore, Event, RunToStore, StoredRun
from dtsweep.launch.machine import Worker
from dtsweep.launch.measurements import count_flops, run_probe, run_test
from dtsweep.launch.training import Training, prepare_users_code
from dtsweep.store.catalog import select_examples
from dtsweep.store.measurements import Evaluation, EvaluationResult, Measurement
from dtsweep.store.scores import Metric, Score
from dtsweep.store.weights import record_of, without_times
from dtsweep.text.errors import UserError

Result = TypeVar("Result")
Steps = Generator[Event, StoredRun | None, Result]
"""Work that yields events, and is sent the driver's answer to each."""


@dataclass(frozen=True)
class RunOnWorker:
    id: str
    settings: Settings
    stored: StoredRun
    """What the driver's store had of the run when the worker asked for it."""
    worker: Worker
    execution: Execution
    sent_epochs: dict[int, Bytes] = field(default_factory=dict)
    """The checkpoints of numbered epochs that have been sent to the driver since then."""

    def train(self, epochs: int) -> Steps[Checkpoint]:
        """Train until `epochs` are done, starting from the furthest stored checkpoint."""
        settings, stored = self.settings, self.stored
        checkpoint = _load(stored.checkpoint)
        done = len(checkpoint.history) if checkpoint else 0
        if checkpoint and not checkpoint.imported and stored.record != record_of(checkpoint):
            yield self._event("keeping", done, keep=RunToStore(record_of(checkpoint)))  # Repair it.
        if checkpoint and (checkpoint.finished or done >= epochs):
            return checkpoint

        training = self._training(epochs)
        with suppress(CheckpointError):  # A shorter run that is damaged only costs time here.
            shorter = _load(stored.shorter)
            first_needed = min([epochs, *stored.unkept])
            if shorter and shorter.optimizer and done < len(shorter.history) < first_needed:
                checkpoint = replace(shorter, settings=settings, train_accuracy=None)
                done = len(shorter.history)

        segment = self.worker.segment(settings, self._arithmetic(checkpoint), done)
        earlier_segments = checkpoint.provenance if checkpoint else ()
        line = f"from epoch {done} on {segment.node}, {segment.device}, {segment.precision}"
        yield self._event("started", done, warnings=segment.warnings, log=(line,))

        schedule = SavingSchedule()
        log_lines = []
        for checkpoint, execution, warned in training.epochs(checkpoint, self.execution):  # noqa: B020
            segment = replace(
                segment,
                warnings=tuple(dict.fromkeys((*segment.warnings, *warned))),
                workers=execution.workers,
                micro_batch=execution.largest_part(settings),
                compiled=execution.compile is True,
                repeatable=execution.repeatable,
            )
            epoch, done = checkpoint.history[-1], len(checkpoint.history)
            log_lines.append(f"epoch {epoch.epoch}: loss {epoch.loss}, val {epoch.val_accuracy}")
            if done in stored.unkept:
                yield self._save_epoch(checkpoint)
            event = self._event("epoch", done, epoch=epoch, warnings=warned)
            if done < epochs and not schedule.is_due(checkpoint):
                yield event
                continue
            with schedule.timed():  # This includes the driver's writing, which ends the yield.
                latest = replace(checkpoint, provenance=(*earlier_segments, asdict(segment)))
                content = np.frombuffer(latest.as_bytes(), np.uint8)
                saved = RunToStore(record_of(latest), content, training.inputs())
                yield replace(event, keep=saved, log=tuple(log_lines))
            log_lines.clear()
        assert checkpoint is not None
        return checkpoint

    def retrain_missing_epochs(self) -> Steps[None]:
        """Train from scratch to save the numbered epochs that are missing. The run is unchanged."""
        if not (missing := set(self.stored.unkept) - self.sent_epochs.keys()):
            return
        last = max(missing)
        training = self._training(last)
        yield self._event("started", 0, log=(f"again from epoch 0, to keep {sorted(missing)}",))
        for checkpoint, _, _ in training.epochs(None, self.execution):
            done = len(checkpoint.history)
            yield self._event("epoch", done, epoch=checkpoint.history[-1])
            if done in missing:
                yield self._save_epoch(checkpoint)
            if done == last:
                return
        raise UserError(f"The run was trained again to save epoch {last}, but diverged before it.")

    def measure(
        self, checkpoint: Checkpoint, measurements: tuple[Measurement, ...], metric: Metric
    ) -> Steps[list[Score]]:
        """Run the tests and probes that are missing, and return the scores of all the tests."""
        scores = dict(self.stored.measured)
        done = len(checkpoint.history)
        # Tests without a user's functions run first, because an import cannot be undone.
        for measurement in sorted(measurements, key=lambda measurement: len(measurement.functions)):
            if measurement.id in scores:
                continue
            yield self._event("evaluating", done, message=measurement.name)
            weights = self._checkpoint_for(measurement, checkpoint)
            if isinstance(measurement, Evaluation):
                result = yield from self._test_with_flops(checkpoint, weights, measurement)
                scores[measurement.id] = result.score(metric)
                yield self._event("keeping", done, keep=result)
            else:
                readings = run_probe(*self._set_up(weights, measurement), measurement)
                scores[measurement.id] = None
                yield self._event("keeping", done, keep=readings)
        return list(filter(None, scores.values()))

    def test(self, checkpoint: Checkpoint, test: Evaluation) -> EvaluationResult:
        return run_test(*self._set_up(checkpoint, test), test, self.stored.seen.get(test.id))

    def _test_with_flops(
        self, final: Checkpoint, weights: Checkpoint, test: Evaluation
    ) -> Steps[EvaluationResult]:
        drifted = without_times(weights.history) != without_times(
            final.history[: len(weights.history)]
        )
        result = replace(self.test(weights, test), drifted=drifted)
        count = partial(count_flops, final, self.settings, self._examples(test.selection), test)
        try:
            return replace(result, flops=count(may_run=False))
        except NeedsValuesError:  # Running the net may exhaust memory, so save the result first.
            yield self._event("keeping", len(final.history), keep=result)
        return replace(result, flops=count(may_run=True))

    def _set_up(
        self, checkpoint: Checkpoint, measurement: Measurement
    ) -> tuple[Network, Settings, Examples]:
        """Return the net, the settings and the examples with which to make a measurement."""
        prepare_users_code(self.settings, self.worker, *measurement.functions)
        weights = replace(self._checkpoint_for(measurement, checkpoint), settings=self.settings)
        network = weights.network("best" if measurement.checkpoint == "best" else "last")
        network.to(self.worker.device)
        examples = self._examples(measurement.selection)
        if examples.split == "validation":  # Here they serve as test examples.
            examples = replace(examples, split="test")
        return network, with_test_precision(self.settings, self._arithmetic(checkpoint)), examples

    def _checkpoint_for(self, measurement: Measurement, latest: Checkpoint) -> Checkpoint:
        """Return the checkpoint that holds the weights to be measured."""
        epoch = measurement.checkpoint
        if isinstance(epoch, str) or epoch == len(latest.history):
            return latest
        file = self.stored.kept.get(epoch) or CheckpointFile(self.sent_epochs[epoch], "")
        return Checkpoint.from_bytes(file.content.data, file.path)

    def _training(self, pause_at: int) -> Training:
        settings, parent = self.settings, _load(self.stored.parent)
        if parent and not parent.finished:
            raise UserError(f"Its parent, {settings.init_from}, has not finished training.")
        recorder = prepare_users_code(settings, self.worker)
        return Training(settings, self.worker, self.stored.rows, parent, pause_at, recorder)

    def _save_epoch(self, checkpoint: Checkpoint) -> Event:
        done = len(checkpoint.history)
        weights_only = replace(checkpoint, best=checkpoint.last, optimizer={})
        self.sent_epochs[done] = np.frombuffer(weights_only.as_bytes(), np.uint8)
        return self._event("keeping", done, keep=EpochToStore(done, self.sent_epochs[done]))

    def _arithmetic(self, checkpoint: Checkpoint | None) -> Arithmetic:
        begun_in = checkpoint.arithmetic if checkpoint else ""
        return arithmetic_for(self.settings, self.worker.device, begun_in)

    def _examples(self, selection: Selection) -> Examples:
        return select_examples(self.stored.rows[selection](), selection)

    def _event(self, kind: Any, epochs_done: int, **fields: Any) -> Event:
        return Event(kind=kind, run_id=self.id, epochs_done=epochs_done, **fields)


def _load(file: CheckpointFile | None) -> Checkpoint | None:
    return Checkpoint.from_bytes(file.content.data, file.path) if file else None
