"""Which of the baseline arm's cells another cell is set against. `match` and the verdicts agree."""

from collections.abc import Sequence
from typing import Any, Generic, TypeVar

from dtcore.config import Settings

Cell = TypeVar("Cell")


class Baselines(Generic[Cell]):
    def __init__(self, cells: Sequence[tuple[Cell, Settings]], axes: tuple[str, ...]) -> None:
        """`cells` are the baseline arm's, each with its settings, and `axes` are that arm's."""
        self._first, self._axes = cells[0][0], axes
        self._by_point = {self._point(settings): cell for cell, settings in reversed(cells)}

    def at(self, settings: Settings) -> Cell:
        """The cell at the same point of the baseline's grid, or the first if there is none."""
        return self._by_point.get(self._point(settings), self._first)

    def _point(self, settings: Settings) -> tuple[Any, ...]:
        return tuple(settings.value(name) for name in self._axes)
