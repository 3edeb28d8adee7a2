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

    resumes = True
    """Whether a reopened run continues its log. If not, it is written again from its start."""

    @abstractmethod
    def open(self, run: LoggedRun, settings: Settings) -> None: ...

    @abstractmethod
    def write(self, run: LoggedRun, points: list[Point]) -> None: ...

    @abstractmethod
    def close(self, run_id: str) -> None: ...
