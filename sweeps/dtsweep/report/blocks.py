"""What a report is made of. The page and the files beside it are both written from these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dtcore.results.records import Character
from dtsweep.report.figures.plots import Plot
from dtsweep.text.words import percent

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Entry(NamedTuple):
    text: str = ""
    value: float | None = None
    """What a number sorts by, and is in CSV."""
    colour: str | None = None
    """That of the cell whose label it is."""
    high: float | None = None
    """For an interval, of which `value` is the low end."""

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

    @property
    def rows(self) -> list[tuple[Entry, ...]]:
        return list(zip(*self.columns.values(), strict=True))

    def is_numeric(self, name: str) -> bool:
        return any(entry.value is not None for entry in self.columns[name])

    def frame(self, *, as_shown: bool) -> pd.DataFrame:
        columns: dict[str, list[Any]] = {}
        for name, own in self.columns.items():
            numbers = self.is_numeric(name) and not as_shown
            columns[name] = [each.value if numbers else each.text for each in own]
            if numbers and any(each.high is not None for each in own):
                columns[f"{name}, high end"] = [each.high for each in own]
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class Drawing:
    """A figure for a paper, perhaps in parts. With scripts, the page shows `plots` in its place."""

    title: str
    parts: Sequence[Callable[[], "Figure"]]
    caption: str = ""
    plots: Sequence[Plot] = ()
    colours: Mapping[str, str] = field(default_factory=dict)
    heading: str = ""
    """What the page calls it, where that says more than the title that names its files."""


@dataclass(frozen=True)
class Passage:
    label: str
    characters: list[tuple[str, Character]]
    """Each with how it is shown."""

    def most(self, measure: str) -> float:
        return max(getattr(character, measure) for _, character in self.characters) or 1.0


@dataclass(frozen=True)
class Viewer:
    """The slider, and what `viewer.js` draws for it."""

    runs: list[dict[str, Any]]


@dataclass(frozen=True)
class Code:
    title: str
    text: str


Block = str | Table | Drawing | Passage | Viewer | Code


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    folded: bool = False
