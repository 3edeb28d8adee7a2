"""What a report is made of. The page and the files beside it are both written from these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dtcore.results.records import Character
from dtsweep.report.figures.chart import Chart
from dtsweep.text.words import percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Entry(NamedTuple):
    """One field of a table."""

    text: str = ""
    value: float | None = None
    """The number that sorting and the CSV file use."""
    colour: str | None = None
    """The colour of a cell, if the text is its label."""
    high: float | None = None
    """The high end of an interval whose low end is `value`."""
    is_bold: bool = False

    @classmethod
    def share(cls, value: float | None) -> "Entry":
        return cls() if value is None else cls(percent(value), value)

    @classmethod
    def number(cls, value: float | None, form: str = ",") -> "Entry":
        return cls() if value is None else cls(format(value, form), value)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Mapping[str, Sequence[Entry]]
    caption: str = ""
    folded: bool = False
    headline: str = ""
    """The column that a narrow screen scrolls to."""
    latex: str = ""
    """The table's LaTeX, if it has a layout of its own."""

    @property
    def rows(self) -> list[tuple[Entry, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    def is_numeric(self, name: str) -> bool:
        return any(entry.value is not None for entry in self.columns[name])

    def frame(self) -> pd.DataFrame:
        """Return the table with its numbers unrounded."""
        columns: dict[str, list[Any]] = {}
        for name, entries in self.columns.items():
            numeric = self.is_numeric(name)
            columns[name] = [entry.value if numeric else entry.text for entry in entries]
            if any(entry.high is not None for entry in entries):
                columns[f"{name}, high end"] = [entry.high for entry in entries]
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class Drawing:
    """A figure, which may fill several files. With scripts, the page draws `chart` itself."""

    title: str
    pages: Sequence[Callable[[], "Figure"]]
    caption: str = ""
    chart: Chart | None = None
    heading: str = ""
    """What the page calls the figure, if that says more than the title that names its files."""
    labels: Sequence[str] = ()
    """Those of the chart's labels that the files show."""


@dataclass(frozen=True)
class Passage:
    label: str
    characters: list[tuple[str, Character]]
    """Each character, after the sign that is printed for it."""

    def most(self, measure: str) -> float:
        return max(getattr(character, measure) for _, character in self.characters) or 1.0


@dataclass(frozen=True)
class Viewer:
    """The runs whose answers `viewer.js` shows at each iteration."""

    runs: list[dict[str, Any]]


@dataclass(frozen=True)
class Appendix:
    """The methods, which the page shows and offers as files."""

    sections: Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Code:
    title: str
    text: str


Block = str | Table | Drawing | Passage | Viewer | Code | Appendix


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    folded: bool = False
