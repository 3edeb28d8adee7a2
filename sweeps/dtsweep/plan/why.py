"""`plan --why`: say how a run that is to be trained differs from the nearest stored run."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from dtcore.config import Settings
from dtcore.plugins.classes import all_sources
from dtsweep.store import ids
from dtsweep.store.catalog import Catalog
from dtsweep.store.store import Store
from dtsweep.text.words import listing, show
from dtsweep.user_code.reuse import what_changed


class Nearest(NamedTuple):
    run_id: str
    differences: list[str]


def nearest_runs(new: list[Settings], store: Store, catalog: Catalog) -> list[Nearest | None]:
    """Find each new run's nearest stored run of the same problem. The latest wins a tie."""
    records = {run.path.name: run.record(quiet=True) for run in store.recent_runs() if new}
    stored = {key: r.settings for key, r in records.items() if r and not r.origin}
    stored_values = {run_id: settings.flat() for run_id, settings in stored.items()}

    def nearest(run: Settings) -> Nearest | None:
        ignored = ids.unused_settings(run) | {"recompute"}
        values = {name: value for name, value in run.flat().items() if name not in ignored}

        def differing(run_id: str) -> list[str]:
            return [name for name, v in values.items() if stored_values[run_id].get(name, v) != v]

        def distance(run_id: str) -> tuple[int, bool]:
            other = stored[run_id]
            has_other_code = (other.code, other.depends_on) != (run.code, run.depends_on)
            return len(differing(run_id)) + has_other_code, other.seed != run.seed

        if not (candidates := [key for key in stored if stored[key].problem == run.problem]):
            return None
        run_id = min(candidates, key=distance)
        before = stored_values[run_id]
        reasons = [
            f"{name} is {show(values[name])}, and was {show(before[name])}"
            for name in sorted(differing(run_id))
            if _changes_id(run, name, before[name])
        ]
        reasons += _code_differences(run, stored[run_id], store)
        if not reasons:
            changed = what_changed(store.run(run_id), run, catalog)
            reasons = [f"{name} is not what it was when that run trained" for name in changed]
        return Nearest(run_id, reasons or ["its data set or `resources.fast` is not what it was"])

    return [nearest(run) for run in new]


def _code_differences(run: Settings, stored: Settings, store: Store) -> Iterator[str]:
    if run.classes != stored.classes:
        return
    if run.code != stored.code:
        copy = store.code / ids.code_name(stored.code, stored.depends_on)
        edited = [
            str(source.relative)
            for source in all_sources(run.classes)
            if not (file := copy / source.relative).exists() or file.read_bytes() != source.text
        ]
        yield f"{listing(edited) or 'your code'} was edited, and {copy} has what it was"
    for name in sorted(dict(set(run.depends_on) ^ set(stored.depends_on))):
        yield f"{name}, which your code uses, has changed"


def _changes_id(run: Settings, name: str, value: Any) -> bool:
    """Tell whether this value gives another run. Other milestones do not under a cosine."""
    if name in ("data_source", *dict(run.own)) or run.code:
        return True
    return ids.settings_in_id(run.changed(**{name: value})) != ids.settings_in_id(run)
