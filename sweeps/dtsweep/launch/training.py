"""The training of one run on a node: in this process, or shared among several."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch

from dtcore.checkpoint import Checkpoint
from dtcore.config import Settings
from dtcore.data import Selection, Splits, all_selections, mixed_selections, training_selections
from dtcore.devices.fast_paths import SlowPathWarning
from dtcore.train.execution import Execution
from dtcore.train.fallbacks import with_fallbacks
from dtcore.train.loop import train_epochs
from dtcore.train.workers import ALONE, Workers
from dtsweep.jobs.messages import SharedRows
from dtsweep.launch.machine import Worker
from dtsweep.launch.process_group import WorkerLostError, in_processes
from dtsweep.store.catalog import select_examples
from dtsweep.text.errors import MEMORY_TIPS, UserError
from dtsweep.user_code.recording.dependencies import Recorder, changed_since
from dtsweep.user_code.send_to_worker import import_user_code
from dtsweep.user_code.warm_up import fill_caches

RESTARTS = 3
"""How often the processes are started again after one was lost, with no epoch in between."""


class TrainedEpoch(NamedTuple):
    checkpoint: Checkpoint
    execution: Execution
    warnings: tuple[str, ...]
    """What the epoch had to do without, such as a fast path or a batch that fits in memory."""


@dataclass(frozen=True)
class Training:
    settings: Settings
    worker: Worker
    rows: Mapping[Selection, SharedRows]
    parent: Checkpoint | None
    pause_at: int
    recorder: Recorder
    _read_by_children: dict[str, str] = field(default_factory=dict)

    def epochs(self, resume: Checkpoint | None, asked: Execution) -> Iterator[TrainedEpoch]:
        """Train until `pause_at` epochs are done, or the run ends."""
        start = self._here if asked.workers == 1 else self._in_children
        examples, device = self._splits().train, self.worker.device
        epochs = with_fallbacks(start, self.settings, examples, device, asked, resume)
        while True:
            with warnings.catch_warnings(record=True) as caught, self.recorder.recording():
                warnings.simplefilter("default", SlowPathWarning)
                trained = next(epochs, None)
            for other in (warning for warning in caught if warning.category is not SlowPathWarning):
                warnings.showwarning(other.message, other.category, other.filename, other.lineno)
            if trained is None:
                return
            slow_paths = (str(w.message) for w in caught if w.category is SlowPathWarning)
            yield TrainedEpoch(*trained, tuple(dict.fromkeys(slow_paths)))

    def inputs(self) -> dict[str, str]:
        """Return what the user's code has read so far, beyond what is in the run's id."""
        return self.recorder.inputs_beyond(self.settings.depends_on) | self._read_by_children

    def _here(
        self, resume: Checkpoint | None, execution: Execution, workers: Workers = ALONE
    ) -> Iterator[Checkpoint]:
        mixed = [select_examples(self.rows[s](), s) for s in mixed_selections(self.settings)]
        options: dict[str, Any] = {"mixed": mixed, "parent": self.parent, "pause_at": self.pause_at}
        options |= {"execution": execution, "workers": workers}
        splits, device = self._splits(), self.worker.device
        for checkpoint in train_epochs(self.settings, splits, device, resume, **options):
            yield checkpoint
            if len(checkpoint.history) >= self.pause_at:
                return

    def _splits(self) -> Splits:
        selections = training_selections(self.settings)
        return Splits(*(select_examples(self.rows[s](), s) for s in selections))

    def _in_children(self, resume: Checkpoint | None, execution: Execution) -> Iterator[Checkpoint]:
        worker = replace(
            self.worker,
            threads=max(1, self.worker.threads // execution.workers),
            import_code=partial(import_user_code, self.worker.setup.code),
        )
        rows = {s: partial(np.asarray, self.rows[s]()) for s in all_selections(self.settings)}
        arguments = self.settings, worker, rows, self.parent, self.pause_at
        losses = 0
        while losses <= RESTARTS:
            task = partial(_train_as_child, arguments, resume, execution)
            try:
                with closing(in_processes(task, execution.workers, worker.device)) as epochs:
                    for resume, inputs in epochs:
                        self._read_by_children.update(inputs)
                        losses = 0
                        yield resume
                return
            except WorkerLostError:
                losses += 1
                print("One of the run's processes was lost, so they all start the epoch again.")
        cause = f"One of its processes died {RESTARTS + 1} times."
        raise UserError(f"{cause} Is it out of memory? {MEMORY_TIPS}")


def _train_as_child(
    arguments: tuple[Settings, Worker, Mapping[Selection, SharedRows], Checkpoint | None, int],
    resume: Checkpoint | None,
    execution: Execution,
    workers: Workers,
) -> Iterator[tuple[Checkpoint, dict[str, str]]]:
    settings, worker, *_ = arguments
    torch.set_num_threads(worker.threads)
    training = Training(*arguments, prepare_users_code(settings, worker))
    epochs = training._here(resume, execution, workers)
    while True:
        with training.recorder.recording():
            checkpoint = next(epochs, None)
        if checkpoint is None:
            return
        yield checkpoint, training.inputs()


def prepare_users_code(settings: Settings, worker: Worker, *metrics: str) -> Recorder:
    """Import the user's code, and check that it reads the same inputs here as on the driver."""
    worker.import_code([*settings.classes, *metrics])
    recorder = Recorder(settings.classes, dict(settings.own).values())
    with recorder.recording():
        fill_caches(settings, worker.device)
    dependencies = recorder.dependencies() if settings.depends_on else ()
    if changed := changed_since(settings.depends_on, dependencies):
        cause = f"{changed[0]} on this node differs from the one in the run's id."
        raise UserError(f"{cause} Give every node the same one as the driver.")
    return recorder
