"""Whether a stored run of a user's code may be reused, and the id that a run gets if it may not.

An id has only what `plan` saw the code depend on. So each run also has a footprint: what else it
read while it trained, and the losses of a short, fixed training. Runs that differ only in that
share the first part of their ids.
"""

import itertools
import math
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from dtcore.config import Settings
from dtcore.plugins.classes import all_sources
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import SHARED_PREFIX, digest
from dtsweep.store.records import Footprint
from dtsweep.store.store import RunFolder, Store
from dtsweep.user_code.checks import first_losses
from dtsweep.user_code.recording.inputs import found_from, hash_of, relative_to


def reusable_id(planned: str, settings: Settings, store: Store, catalog: Catalog) -> str:
    """The id of the stored run that these settings would train again, or else an unused one."""
    if not settings.code:
        return planned
    stored, changes = _ids_like(planned, store), dict[str, str]()
    for run_id in stored:
        if not (changed := what_changed(store.run(run_id), settings, catalog)):
            return run_id
        changes |= changed
    others = (
        planned[:SHARED_PREFIX] + digest([changes, attempt])[SHARED_PREFIX:]
        for attempt in itertools.count()
    )
    return next(each for each in itertools.chain([planned], others) if each not in stored)


def what_changed(run: RunFolder, settings: Settings, catalog: Catalog) -> dict[str, str]:
    """Each thing in the run's footprint that is not as it was, with what it is now."""
    if not (settings.code and (footprint := run.footprint())):
        return {}
    folder = _folder_of(settings)
    now = {name: hash_of(found_from(folder, name)) for name in footprint.inputs}
    changed = {name.removeprefix("./"): h for name, h in now.items() if h != footprint.inputs[name]}
    if not footprint.has_losses(losses := first_losses(settings, catalog)):
        changed["the first loss"] = " ".join(f"{loss or math.nan:.3g}" for loss in losses)
    return changed


def begin_footprint(
    run: RunFolder, settings: Settings, catalog: Catalog, shorter: RunFolder | None
) -> None:
    """A run that goes on from a shorter one has read all that the shorter one did."""
    footprint = run.footprint() or Footprint(first_losses=first_losses(settings, catalog))
    inherited = shorter.footprint() if shorter else None
    run.save_footprint(footprint.having_read(inherited.inputs if inherited else {}))


def add_to_footprint(run: RunFolder, settings: Settings, inputs: dict[str, str]) -> None:
    if footprint := run.footprint():
        stored = {relative_to(_folder_of(settings), name): h for name, h in inputs.items()}
        if (longer := footprint.having_read(stored)) != footprint:
            run.save_footprint(longer)


def _folder_of(settings: Settings) -> Path:
    return all_sources(settings.classes)[0].root


def _ids_like(planned: str, store: Store) -> list[str]:
    folder = store.run(planned).path.parent
    if not folder.exists():
        return []
    status = folder.stat()
    listed = _ids_by_prefix(folder.absolute(), status.st_mtime_ns, status.st_nlink)
    return listed.get(planned[:SHARED_PREFIX], [])


@lru_cache(maxsize=1)
def _ids_by_prefix(folder: Path, *version: int) -> dict[str, list[str]]:
    ids = defaultdict(list)
    for run in sorted(folder.iterdir()):
        ids[run.name[:SHARED_PREFIX]].append(run.name)
    return ids
