"""What a logger is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from dtcore.config import Settings
from dtsweep.store.measurements import Evaluation


@dataclass(frozen=True)
class LoggedRun:
    id: str
    label: str
    evaluations: tuple[Evaluation, ...]


class Point(NamedTuple):
    axis: str
    """What `step` counts: "epoch" or "iteration"."""
    step: int
    values: Mapping[str, float]


class Logger(ABC):
    """A run is opened, written to any number of times, and closed. It may be opened again later."""

    destination = ""
    """Tells apart the places that it may log to, each of which needs every run. "" is the usual."""

    @abstractmethod
    def open(self, run: LoggedRun, settings: Settings) -> bool:
        """Return whether an earlier log goes on. If not, the run is written from its start."""

    @abstractmethod
    def write(self, run: LoggedRun, points: list[Point]) -> None: ...

    @abstractmethod
    def close(self, run_id: str) -> None: ...
