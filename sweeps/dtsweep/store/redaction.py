"""Keeping possible secrets, such as API keys, out of reports, packs and logs.

Any text that `--set` gave to a setting of a user's class counts as a secret. It is recognised by
its value, so it is also withheld from other sweeps that share the runs, and from error messages.
"""

import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass, replace
from itertools import pairwise
from typing import Any, TypeVar, cast
from urllib.parse import quote

from dtcore.config import Settings
from dtcore.config.settings import Values
from dtsweep.store.ids import digest
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Cell, Sweep

WITHHELD = "WITHHELD"
SETTING_FIELDS = ("own", "options")
TEXT_FIELDS = ("command", "description", "error", "notices", "spec", "unchecked", "warnings")
LONG_SECRET = 8
"""A secret with this many characters is withheld even inside a longer word."""

Record = TypeVar("Record")


@dataclass(frozen=True)
class Withholding:
    """A set of secrets, and the ways to replace them with `WITHHELD`."""

    settings: Mapping[str, str]
    """Each secret value, with the name of a setting that has it."""

    @classmethod
    def of(cls, sweep: Sweep, store: Store, others: Iterable[Settings] = ()) -> "Withholding":
        """Find the secrets of a sweep and of other runs. A value in a cell's name is not one."""
        runs = (*(cell.settings for cell in sweep.cells), *others)
        texts = {pair for run in runs for pair in _text_settings(run)}
        if texts:
            given = {pair for name in store.sweep_names() for pair in given_texts(name, store)}
            given |= {pair for pair in texts if _was_given_by_set(*pair, sweep)}
            texts = {pair for pair in texts if pair in given or store.is_withheld(digest(pair))}
        shown = {pair for cell in sweep.cells for pair in _texts_in_name(cell)}
        return cls({value: name for name, value in sorted(texts - shown)})

    def except_for(self, names: Iterable[str]) -> "Withholding":
        return Withholding({value: n for value, n in self.settings.items() if n not in names})

    def text(self, text: str) -> str:
        """Redact a text. An error may show a secret escaped, in a URL, or by its first line."""
        for value in sorted(self.settings, key=len, reverse=True):
            forms = (value, repr(value)[1:-1], quote(value, safe=""), *value.splitlines()[:1])
            for form in filter(None, forms):
                pattern = re.escape(form)
                if len(form) < LONG_SECRET:
                    pattern = rf"(?<!\w){pattern}(?!\w)"
                text = re.sub(pattern, WITHHELD, text)
        return text

    def values(self, values: Values) -> Values:
        return tuple((n, WITHHELD if value in self.settings else value) for n, value in values)

    def applied(self, record: Record) -> Record:
        """Return a copy of a record, or of a tuple of records, without the secrets."""
        if not self.settings:
            return record
        if is_dataclass(record) and not isinstance(record, type):
            names = (field.name for field in fields(record))
            return replace(record, **{n: self._field(n, getattr(record, n)) for n in names})
        if isinstance(record, tuple) and not hasattr(record, "_fields"):  # Not a NamedTuple.
            return cast(Record, tuple(map(self.applied, record)))
        return record

    def _field(self, name: str, value: Any) -> Any:
        if name in SETTING_FIELDS and isinstance(value, tuple):
            return self.values(value)
        if name == "command":
            return shlex.join(map(self.text, shlex.split(value)))
        return map_strings(value, self.text) if name in TEXT_FIELDS else self.applied(value)


def given_texts(sweep: str, store: Store) -> Iterator[tuple[str, str]]:
    """Yield each setting and text that `--set` gave, in any version of the sweep."""
    for version in store.versions(sweep):
        if "--set" in version.command:
            samples = (cell for study in version.studies for cell in store.samples(sweep, study))
            texts: set[tuple[str, str]] = set()
            for cell in (*version.cells, *samples):
                texts |= _text_settings(cell.settings) - _texts_in_name(cell)
            yield from (pair for pair in texts if _was_given_by_set(*pair, version))


def withheld_settings(values: Values) -> list[str]:
    """Name the settings whose values are withheld. No class may be built with those."""
    return [name for name, value in values if value == WITHHELD]


def with_shell_variables(command: str) -> str:
    """Put a shell variable in place of each withheld value. The shell stops if one is unset."""

    def quoted(word: str) -> str:
        first, *rest = word.split(WITHHELD)
        pieces = [shlex.quote(first)] if first or not rest else []
        for before, after in pairwise([first, *rest]):
            name = (re.findall(r"[A-Za-z_]\w*", before) or ["value"])[-1].upper()
            pieces += [f'"${{{name}:?}}"', shlex.quote(after) if after else ""]
        return "".join(pieces)

    return " ".join(map(quoted, shlex.split(command))) if WITHHELD in command else command


def map_strings(content: Any, change: Callable[[str], str]) -> Any:
    """Apply `change` to every string among the values of nested lists, tuples and dicts."""
    if isinstance(content, str):
        return change(content)
    if isinstance(content, dict):
        changed = content.copy()
        changed.update({key: map_strings(value, change) for key, value in content.items()})
        return changed
    if type(content) in (list, tuple):
        return type(content)(map_strings(item, change) for item in content)
    return content


def _was_given_by_set(name: str, value: str, sweep: Sweep) -> bool:
    """Check both `--set key=...` and paths into the spec, such as `--set arms.A.key=...`."""
    if sweep.spec.get("--set", {}).get(name) == value:
        return True
    words = pairwise(shlex.split(sweep.command))
    return any(flag == "--set" and name in word and value in word for flag, word in words)


def _text_settings(run: Settings) -> set[tuple[str, str]]:
    texts = ((name, value) for name, value in run.own if isinstance(value, str))
    return {(name, value) for name, value in texts if value not in ("", WITHHELD)}


def _texts_in_name(cell: Cell) -> set[tuple[str, str]]:
    """Return the text settings in the cell's name, which a grid, a search or `ablate` varies."""
    texts = _text_settings(cell.settings)
    return {(n, value) for n, value in texts if n in cell.varied or f"{n}={value}" in cell.arm}
