"""What a report is made of. The page and the files beside it are both written from these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from dtcore.results import Character
from dtsweep.words import percent


class Entry(NamedTuple):
    text: str = ""
    value: float | None = None
    """What a number sorts by, and is in CSV."""
    colour: str | None = None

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
        return pd.DataFrame(
            {
                name: [e.text if as_shown or not self.is_numeric(name) else e.value for e in own]
                for name, own in self.columns.items()
            }
        )


@dataclass(frozen=True)
class Drawing:
    title: str
    draw: Callable[[], Figure]
    caption: str = ""


@dataclass(frozen=True)
class Passage:
    label: str
    characters: list[tuple[str, Character]]
    """Each with how it is shown."""

    def most(self, measure: str) -> float:
        return max(getattr(character, measure) for _, character in self.characters) or 1.0


@dataclass(frozen=True)
class Viewer:
    """The slider, and what `report.js` draws for it."""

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
