"""`plan --why`: how a run that is to be trained differs from the nearest one that is stored."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from dtcore.config import Settings
from dtcore.plugins.classes import all_sources
from dtsweep.store import ids
from dtsweep.store.catalog import Catalog
from dtsweep.store.store import Store
from dtsweep.text.words import listing, show
from dtsweep.user_code.reuse import what_changed

Stored = tuple[str, Settings, dict[str, Any]]


class Nearest(NamedTuple):
    run_id: str
    differences: list[str]


class Neighbours:
    def __init__(self, store: Store, catalog: Catalog) -> None:
        self.store, self.catalog = store, catalog

    @cached_property
    def _stored(self) -> list[Stored]:
        """From the latest back, which wins a tie."""
        records = ((run.path.name, run.record(quiet=True)) for run in self.store.recent_runs())
        return [(name, r.settings, r.settings.flat()) for name, r in records if r and not r.origin]

    def nearest(self, run: Settings) -> Nearest | None:
        values = run.flat()
        names = values.keys() - ids.unused_settings(run) - {"recompute"}

        def differing(other: dict[str, Any]) -> list[str]:
            return [name for name in names if other.get(name, values[name]) != values[name]]

        def distance(stored: Stored) -> tuple[int, bool]:
            _, other, its = stored
            unlike = (other.code, other.depends_on) != (run.code, run.depends_on)
            return len(differing(its)) + unlike, other.seed != run.seed

        alike = (each for each in self._stored if each[1].problem == run.problem)
        if (found := min(alike, key=distance, default=None)) is None:
            return None
        run_id, other, its = found
        said = [
            f"{name} is {show(values[name])}, and was {show(its[name])}"
            for name in sorted(differing(its))
            if _matters(run, name, its[name])
        ]
        said += self._in_code(run, other)
        if not said and (changed := what_changed(self.store.run(run_id), run, self.catalog)):
            said = [f"{name} is not what it was when that run trained" for name in changed]
        return Nearest(run_id, said or ["its data set or `resources.fast` is not what it was"])

    def _in_code(self, run: Settings, other: Settings) -> Iterator[str]:
        if run.classes != other.classes:
            return
        if run.code != other.code:
            copy = self.store.code / ids.code_name(other.code, other.depends_on)
            edited = [
                str(source.relative)
                for source in all_sources(run.classes)
                if not (kept := copy / source.relative).exists() or kept.read_bytes() != source.text
            ]
            yield f"{listing(edited) or 'your code'} was edited, and {copy} has what it was"
        now, then = dict(run.depends_on), dict(other.depends_on)
        changed = sorted(name for name in now | then if now.get(name) != then.get(name))
        yield from (f"{name}, which your code uses, has changed" for name in changed)


def _matters(run: Settings, name: str, value: Any) -> bool:
    """Two values may act alike, as milestones do under a cosine."""
    if name in ("data_source", *dict(run.own)) or run.code:
        return True
    return ids.settings_in_id(run.changed(**{name: value})) != ids.settings_in_id(run)
