"""Bringing each logger up to date with the store, in a thread of its own, so that no trial waits.

A file beside the log says how much of each run it has had. So a resumed run goes on in the same
log, a reused one appears, and a logger that failed catches up the next time.
"""

import importlib
import json
import logging
import queue
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from dtcore.config import Settings
from dtcore.config.settings import Values
from dtcore.files import replacing
from dtsweep.analysis.overlap_names import marked_name, promises_unseen
from dtsweep.launch.logs.base import LoggedRun, Logger, Point
from dtsweep.store.records import EvaluationResult, RunRecord
from dtsweep.store.redaction import Withholding
from dtsweep.store.store import RunFolder, Store

LOGGERS = {"tensorboard": "to_tensorboard:TensorBoard", "wandb": "to_wandb:WandB"}
PATIENCE_SECONDS = 60
"""At the end, a logger that spends longer on one run is given up."""

log = logging.getLogger(__name__)


class Feed:
    def __init__(self, name: str, sweep: str, store: Store) -> None:
        self.name, self.sweep, self.store = name, sweep, store
        self.folder = store.sweep_folder(sweep) / name
        self._queue: queue.SimpleQueue[tuple[LoggedRun, bool] | None] = queue.SimpleQueue()
        self._open: set[str] = set()
        self._withholdings: dict[Values, Withholding] = {}
        self._busy_since = time.monotonic()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._ready = threading.Event()
        self._thread.start()
        self._ready.wait(PATIENCE_SECONDS)  # A process that it starts after Ray would end with Ray.

    def note(self, run: LoggedRun, *, ended: bool) -> None:
        """The store may have more of this run."""
        if self._thread.is_alive():
            self._queue.put((run, ended))

    def finish(self) -> None:
        self._queue.put(None)
        self._busy_since = time.monotonic()
        while self._thread.is_alive() and time.monotonic() < self._busy_since + PATIENCE_SECONDS:
            self._thread.join(0.1)
        if self._thread.is_alive():
            self._give_up("it does not answer")

    def _serve(self) -> None:
        try:
            module, _, kind = LOGGERS[self.name].partition(":")
            found = getattr(importlib.import_module(f"dtsweep.launch.logs.{module}"), kind)
            logger: Logger = found(self.sweep, self.folder)
            self._ready.set()
            for run, ended in iter(self._queue.get, None):
                self._busy_since = time.monotonic()
                self._catch_up(logger, run)
                if ended and run.id in self._open:
                    self._open.remove(run.id)
                    logger.close(run.id)
            for run_id in self._open:
                logger.close(run_id)
        except ModuleNotFoundError as error:
            self._give_up(f"{error}. Install it, as with `pip install {error.name}`")
        except Exception as error:  # Whatever it is, the sweep goes on.
            self._give_up(str(error).strip().partition("\n")[0] or type(error).__name__)

    def _give_up(self, cause: str) -> None:
        advice = "No result is lost, and the next `dtsweep run` logs what is missing."
        log.warning("Logging to %s has stopped: %s. %s", self.name, cause.rstrip("."), advice)
        self._ready.set()

    def _public(self, settings: Settings) -> Settings:
        if settings.own not in self._withholdings:  # Finding one may read every sweep's record.
            sweep = self.store.sweep(self.sweep)
            self._withholdings[settings.own] = Withholding.of(sweep, self.store, [settings])
        return self._withholdings[settings.own].applied(settings)

    def _catch_up(self, logger: Logger, run: LoggedRun) -> None:
        stored, file = self.store.run(run.id), self.folder / ".logged" / f"{run.id}.json"
        if (record := stored.record()) is None:
            return
        epochs, tests = 0, []
        with suppress(FileNotFoundError):
            epochs, tests = json.loads(file.read_bytes())
        points, done = _points(run, stored, record, epochs, tests)
        if not points:
            return
        if run.id not in self._open:
            points, done = (points, done) if logger.resumes else _points(run, stored, record, 0, [])
            logger.open(run, self._public(record.settings))
            self._open.add(run.id)
        logger.write(run, points)
        with replacing(file) as written:
            written.write(json.dumps([max(epochs, len(record.history)), done]).encode())


def _points(
    run: LoggedRun, stored: RunFolder, record: RunRecord, epochs: int, tests: list[str | None]
) -> tuple[list[Point], list[str | None]]:
    """All that comes after these epochs and tests, and the tests that are then logged."""
    points, done = list(_history(record, epochs)), list(tests)
    for evaluation in run.evaluations:
        if evaluation.id not in done and (measured := stored.measured(evaluation.id)):
            shares = [measured.seen_and_scored] * promises_unseen(evaluation)
            points += _curve(marked_name(evaluation.name, shares), measured)
            done.append(evaluation.id)
    return points, done


def _history(record: RunRecord, first: int) -> Iterator[Point]:
    for epoch in record.history[first:]:
        columns = epoch.columns.items()
        yield Point(
            "epoch", epoch.epoch, {n: v for n, v in columns if n != "epoch" and v is not None}
        )


def _curve(name: str, measured: EvaluationResult) -> Iterator[Point]:
    rows = zip(measured.iterations, measured.accuracy, measured.position_accuracy, strict=False)
    for at, (iteration, accuracy, by_position) in enumerate(rows):
        values = {f"accuracy/{name}": accuracy, f"position_accuracy/{name}": by_position}
        own = {f"{metric}/{name}": each[at] for metric, each in measured.metrics.items()}
        values |= {tag: value for tag, value in own.items() if value is not None}
        yield Point("iteration", iteration, values)
