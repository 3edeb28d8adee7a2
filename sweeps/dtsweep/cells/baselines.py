"""Pair each cell with a cell of the baseline arm, for both `match` and the verdicts."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from dtcore.config import Settings

Cell = TypeVar("Cell")


class Baselines(Generic[Cell]):
    def __init__(self, cells: Sequence[tuple[Cell, Settings]], axes: tuple[str, ...]) -> None:
        """Take the baseline arm's cells, each with its settings, and that arm's axes."""
        self._first, self._axes = cells[0][0], axes
        self._by_point = {self._point(settings): cell for cell, settings in reversed(cells)}

    def at(self, settings: Settings) -> Cell:
        """Return the baseline's cell at the same grid point, or its first if there is none."""
        return self._by_point.get(self._point(settings), self._first)

    def _point(self, settings: Settings) -> tuple[Any, ...]:
        return tuple(settings.value(name) for name in self._axes)
