"""Keeping a logger up to date with the store, in a separate thread so that no trial waits.

A file beside the log records how much of each run has been logged. So a resumed run continues in
the same log, a reused run appears too, and a logger that failed catches up the next time.
"""

import json
import logging
import queue
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from dtcore.config import Settings
from dtcore.config.settings import Values
from dtcore.files import atomic_write
from dtsweep.analysis.overlap_names import name_with_overlap, promises_unseen
from dtsweep.launch.logs.base import LoggedRun, Logger, Point
from dtsweep.store.measurements import EvaluationResult
from dtsweep.store.redaction import Withholding
from dtsweep.store.run_records import RunRecord
from dtsweep.store.store import Store

PATIENCE_SECONDS = 120
"""When the sweep ends, a logger that spends longer than this on one run is abandoned.

W&B takes 90 seconds to give up on the id of a deleted run.
"""

log = logging.getLogger(__name__)


class LogFeed:
    def __init__(self, name: str, sweep: str, store: Store) -> None:
        self.name, self.sweep, self.store = name, sweep, store
        self.folder = store.sweep_folder(sweep) / name
        self._queue: queue.SimpleQueue[tuple[LoggedRun, bool] | None] = queue.SimpleQueue()
        self._open_runs: set[str] = set()
        self._withholdings: dict[Values, Withholding] = {}
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._ready = threading.Event()
        self._thread.start()
        # Wait, because a process that the logger started after Ray would be killed with Ray's.
        self._ready.wait(PATIENCE_SECONDS)

    def update(self, run: LoggedRun, *, ended: bool) -> None:
        """Have the thread log whatever is new in the store for this run."""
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
            logger = _make_logger(self.name, self.sweep, self.folder)
            self._ready.set()
            for run, ended in iter(self._queue.get, None):
                self._busy_since = time.monotonic()
                self._catch_up(logger, run)
                if ended and run.id in self._open_runs:
                    self._open_runs.remove(run.id)
                    logger.close(run.id)
            for run_id in self._open_runs:
                logger.close(run_id)
        except ModuleNotFoundError as error:
            self._give_up(f"{error}. Install it, as with `pip install {error.name}`")
        except Exception as error:  # No error of a logger may stop the sweep.
            self._give_up(str(error).strip().partition("\n")[0] or type(error).__name__)

    def _give_up(self, cause: str) -> None:
        advice = "No result is lost, and the next `dtsweep run` logs what is missing."
        log.warning("Logging to %s has stopped: %s. %s", self.name, cause.rstrip("."), advice)
        self._ready.set()

    def _without_secrets(self, settings: Settings) -> Settings:
        if settings.own not in self._withholdings:  # Finding them may read every sweep's record.
            sweep = self.store.sweep(self.sweep)
            self._withholdings[settings.own] = Withholding.of(sweep, self.store, [settings])
        return self._withholdings[settings.own].applied(settings)

    def _catch_up(self, logger: Logger, run: LoggedRun) -> None:
        if (record := self.store.run(run.id).record()) is None:
            return
        marker = self.folder / ".logged" / logger.destination / f"{run.id}.json"
        epochs, test_ids = json.loads(marker.read_bytes()) if marker.exists() else (0, [])
        points, logged_ids = self._new_points(run, record, epochs, test_ids)
        if not points:
            return
        if run.id not in self._open_runs:
            if not logger.open(run, self._without_secrets(record.settings)):
                points, logged_ids = self._new_points(run, record, 0, [])
            self._open_runs.add(run.id)
        logger.write(run, points)
        with atomic_write(marker) as file:
            file.write(json.dumps([max(epochs, len(record.history)), logged_ids]).encode())

    def _new_points(
        self, run: LoggedRun, record: RunRecord, epochs: int, test_ids: Sequence[str | None]
    ) -> tuple[list[Point], list[str | None]]:
        """Return the points beyond these epochs and tests, and the ids of all tests then logged."""
        points = []
        for epoch in record.history[epochs:]:
            values = {k: v for k, v in epoch.columns.items() if k != "epoch" and v is not None}
            points.append(Point("epoch", epoch.epoch, values))
        logged_ids = list(test_ids)
        for test in run.evaluations:
            if test.id not in logged_ids and (result := self.store.run(run.id).measured(test.id)):
                seen_shares = [result.seen_and_scored] if promises_unseen(test) else []
                points += _curve(name_with_overlap(test.name, seen_shares), result)
                logged_ids.append(test.id)
        return points, logged_ids


def _make_logger(name: str, sweep: str, folder: Path) -> Logger:
    if name == "wandb":
        from dtsweep.launch.logs.to_wandb import WandB

        return WandB(sweep, folder)
    from dtsweep.launch.logs.to_tensorboard import TensorBoard

    return TensorBoard(folder)


def _curve(test_name: str, result: EvaluationResult) -> Iterator[Point]:
    rows = zip(result.iterations, result.accuracy, result.position_accuracy, strict=False)
    for index, (iteration, accuracy, position_accuracy) in enumerate(rows):
        values = {"accuracy": accuracy, "position_accuracy": position_accuracy}
        for metric, curve in result.metrics.items():
            if (value := curve[index]) is not None:
                values[metric] = value
        yield Point("iteration", iteration, {f"{k}/{test_name}": v for k, v in values.items()})
