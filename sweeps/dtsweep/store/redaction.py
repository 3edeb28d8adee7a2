"""Keeping text that may be a key out of all that leaves the machine: reports, packs and logs.

That is any text which `--set` gave to a setting of a user's class. It is known by its value, so it
is also withheld from another sweep that has the same runs, and from the message of an error.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar
from urllib.parse import quote

from dtcore.config import Settings
from dtcore.config.settings import Values
from dtsweep.store.ids import digest
from dtsweep.store.records import Cell, Sweep
from dtsweep.store.store import Store

WITHHELD = "WITHHELD"
SETTING_FIELDS = ("own", "options")
TEXT_FIELDS = ("command", "description", "error", "notices", "spec", "unchecked", "warnings")
LONG = 8
"""A text of so many letters is withheld even inside a longer word."""

Record = TypeVar("Record")


@dataclass(frozen=True)
class Withholding:
    settings: Mapping[str, str]
    """The name of a setting that has each value."""

    @classmethod
    def of(cls, sweep: Sweep, store: Store, others: Iterable[Settings] = ()) -> "Withholding":
        """For a sweep, and for these further runs. A value that names one of its cells stays."""
        texts = {
            pair for run in (*(c.settings for c in sweep.cells), *others) for pair in _texts(run)
        }
        if texts:
            given = {pair for name in store.sweep_names() for pair in given_texts(name, store)}
            given |= {pair for pair in texts if _was_given(*pair, sweep)}
            texts = {pair for pair in texts if pair in given or store.is_withheld(digest(pair))}
        shown = {pair for cell in sweep.cells for pair in _naming(cell)}
        return cls({value: name for name, value in sorted(texts - shown)})

    def but_for(self, names: Iterable[str]) -> "Withholding":
        return Withholding({value: n for value, n in self.settings.items() if n not in names})

    def text(self, text: str) -> str:
        """An error may have the value in quotes or in a URL, and may have only its first line."""
        for value in sorted(self.settings, key=len, reverse=True):
            forms = (value, repr(value)[1:-1], quote(value, safe=""), *value.splitlines()[:1])
            for form in filter(None, forms):
                pattern = (
                    re.escape(form) if len(form) >= LONG else rf"(?<!\w){re.escape(form)}(?!\w)"
                )
                text = re.sub(pattern, WITHHELD, text)
        return text

    def values(self, values: Values) -> Values:
        return tuple((name, WITHHELD if own in self.settings else own) for name, own in values)

    def applied(self, record: Record) -> Record:
        """A copy of a stored record, or of several, without these in its settings and texts."""
        if not self.settings:
            return record
        changed: Any = record
        if is_dataclass(changed) and not isinstance(changed, type):
            own = {each.name: getattr(changed, each.name) for each in fields(changed)}
            changed = replace(changed, **{n: self._field(n, value) for n, value in own.items()})
        elif type(changed) is tuple:
            changed = tuple(map(self.applied, changed))
        result: Record = changed
        return result

    def _field(self, name: str, value: Any) -> Any:
        if name in SETTING_FIELDS and isinstance(value, tuple):
            return self.values(value)
        if name == "command":
            return shlex.join(map(self.text, shlex.split(value)))
        return each_text(value, self.text) if name in TEXT_FIELDS else self.applied(value)


def given_texts(sweep: str, store: Store) -> Iterator[tuple[str, str]]:
    """Each setting and text that `--set` gave, in any version of the sweep."""
    for version in (each for each in store.versions(sweep) if "--set" in each.command):
        samples = (cell for study in version.studies for cell in store.samples(sweep, study))
        cells = (*version.cells, *samples)
        texts = {pair for cell in cells for pair in {*_texts(cell.settings)} - {*_naming(cell)}}
        yield from (pair for pair in texts if _was_given(*pair, version))


def withheld_among(values: Values) -> list[str]:
    """The settings whose values are withheld, so that no class can be built with them."""
    return [name for name, value in values if value == WITHHELD]


def as_printed(command: str) -> str:
    """With a shell variable for each withheld value, so that it stops unless that is set."""

    def word(text: str) -> str:
        first, *rest = text.split(WITHHELD)
        parts = [shlex.quote(first)] if first or not rest else []
        for before, after in pairwise([first, *rest]):
            name = (re.findall(r"[A-Za-z_]\w*", before) or ["value"])[-1].upper()
            parts += [f'"${{{name}:?}}"', shlex.quote(after) if after else ""]
        return "".join(parts)

    return " ".join(map(word, shlex.split(command))) if WITHHELD in command else command


def each_text(content: Any, change: Callable[[str], str]) -> Any:
    """Plain lists, tuples and dicts, with `change` applied to every text in their values."""
    if isinstance(content, str):
        return change(content)
    if isinstance(content, dict):
        changed = content.copy()
        changed.update({key: each_text(value, change) for key, value in content.items()})
        return changed
    if type(content) in (list, tuple):
        return type(content)(each_text(each, change) for each in content)
    return content


def _was_given(name: str, value: str, sweep: Sweep) -> bool:
    """By itself, or within a part of the spec, as in `--set arms.A.key=...`."""
    given = (word for flag, word in pairwise(shlex.split(sweep.command)) if flag == "--set")
    return sweep.spec.get("--set", {}).get(name) == value or any(
        name in word and value in word for word in given
    )


def _texts(run: Settings) -> Iterator[tuple[str, str]]:
    texts = ((name, value) for name, value in run.own if isinstance(value, str))
    return ((name, value) for name, value in texts if value not in ("", WITHHELD))


def _naming(cell: Cell) -> Iterator[tuple[str, str]]:
    """Those that are in the cell's name, because a grid, a search or `ablate` varies them."""
    texts = _texts(cell.settings)
    return ((n, value) for n, value in texts if n in cell.varied or f"{n}={value}" in cell.arm)
