"""Logging to TensorBoard's event files, in a folder for each run."""

import re
import time
from contextlib import suppress
from pathlib import Path
from types import NoneType
from typing import Any, get_args

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.summary import hparams

from dtcore.config import Settings
from dtcore.config.parts import all_part_settings, user_settings_of
from dtcore.config.settings import COMMON
from dtcore.plugins.classes import PluginError
from dtsweep.launch.logs.base import LoggedRun, Logger, Point
from dtsweep.text.words import show


class TensorBoard(Logger):
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._writers: dict[str, Any] = {}

    def open(self, run: LoggedRun, settings: Settings) -> bool:
        name = re.sub(r"[^\w=.+-]+", "_", run.label).strip("_.")[:50]
        folder = next(self.folder.glob(f"*-{run.id}"), self.folder / f"{name}-{run.id}")
        is_new = not folder.exists()
        folder.mkdir(parents=True, exist_ok=True)
        writer = self._writers[run.id] = EventsWriter(str(folder / "events"), f".{time.time_ns()}")
        if is_new:
            # The first summary describes the experiment, which TensorBoard can infer from all runs.
            _, *session = hparams(_hyperparameters(settings), {})
            for summary in session:
                writer.write_event(Event(wall_time=time.time(), summary=summary))
        return not is_new

    def write(self, run: LoggedRun, points: list[Point]) -> None:
        writer, now = self._writers[run.id], time.time()
        for point in points:
            values = [Summary.Value(tag=tag, simple_value=v) for tag, v in point.values.items()]
            writer.write_event(Event(wall_time=now, step=point.step, summary=Summary(value=values)))
        writer.flush()

    def close(self, run_id: str) -> None:
        self._writers.pop(run_id).close()


def _hyperparameters(settings: Settings) -> dict[str, Any]:
    """Return the settings, with any that may be null as text in every run.

    TensorBoard has no null, and drops runs if a column mixes numbers with text.
    """
    declared = COMMON | all_part_settings()
    with suppress(PluginError):
        declared |= {k: v for name in settings.classes for k, v in user_settings_of(name).items()}
    nullable = {name for name, setting in declared.items() if NoneType in get_args(setting.kind)}
    return {
        name: value if isinstance(value, int | float) and name not in nullable else show(value)
        for name, value in settings.flat().items()
    }
