"""Pair each cell with a cell of the baseline arm, for both `match` and the verdicts."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

Cell = TypeVar("Cell")
ValueOf = Callable[[str], Any]
"""Gives a cell's value of a setting or a variable."""


class Baselines(Generic[Cell]):
    def __init__(self, cells: Sequence[tuple[Cell, ValueOf]], axes: tuple[str, ...]) -> None:
        """Take the baseline arm's cells, each with its values, and that arm's axes."""
        self._first, self._axes = cells[0][0], axes
        self._by_point = {self._point(value_of): cell for cell, value_of in reversed(cells)}

    def at(self, value_of: ValueOf) -> Cell:
        """Return the baseline's cell at the same grid point, or its first if there is none."""
        return self._by_point.get(self._point(value_of), self._first)

    def _point(self, value_of: ValueOf) -> tuple[Any, ...]:
        return tuple(map(value_of, self._axes))
