"""Whether a stored run of a user's code may be reused, and the id that a run gets if it may not.

An id covers only the dependencies that `plan` saw. So each run also has a footprint: what else it
read while it trained, and the losses of a short, fixed training. Runs that differ only in their
footprints have ids with the same prefix.
"""

import math
from collections import defaultdict
from functools import lru_cache
from pathlib import Path

from dtcore.config import Settings
from dtcore.plugins.classes import all_sources
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import SHARED_PREFIX_LENGTH, digest
from dtsweep.store.run_records import Footprint
from dtsweep.store.store import RunFolder, Store
from dtsweep.user_code.checks import first_losses
from dtsweep.user_code.recording.inputs import absolute_name, hash_of, relative_name


def reusable_id(planned: str, settings: Settings, store: Store, catalog: Catalog) -> str:
    """Return the id of a stored run that these settings would reproduce, or else an unused id."""
    if not settings.code:
        return planned
    stored = _ids_with_prefix_of(planned, store)
    changes: dict[str, str] = {}
    for run_id in stored:
        if not (changed := what_changed(store.run(run_id), settings, catalog)):
            return run_id
        changes |= changed
    run_id, attempt = planned, 0
    while run_id in stored:
        run_id = planned[:SHARED_PREFIX_LENGTH] + digest([changes, attempt])[SHARED_PREFIX_LENGTH:]
        attempt += 1
    return run_id


def what_changed(run: RunFolder, settings: Settings, catalog: Catalog) -> dict[str, str]:
    """Return each entry of the run's footprint that has changed, with its present value."""
    if not (settings.code and (footprint := run.footprint())):
        return {}
    changed = {}
    for name, then in footprint.inputs.items():
        if (now := hash_of(absolute_name(_code_folder(settings), name))) != then:
            changed[name.removeprefix("./")] = now
    if not footprint.has_losses(losses := first_losses(settings, catalog)):
        changed["the first loss"] = " ".join(f"{loss or math.nan:.3g}" for loss in losses)
    return changed


def begin_footprint(
    run: RunFolder, settings: Settings, catalog: Catalog, shorter: RunFolder | None
) -> None:
    """Save a run's first footprint. A run that continues a shorter one inherits its inputs."""
    footprint = run.footprint() or Footprint(first_losses=first_losses(settings, catalog))
    inherited = shorter.footprint() if shorter else None
    run.save_footprint(footprint.with_inputs(inherited.inputs if inherited else {}))


def add_to_footprint(run: RunFolder, settings: Settings, inputs: dict[str, str]) -> None:
    if footprint := run.footprint():
        stored = {relative_name(_code_folder(settings), name): h for name, h in inputs.items()}
        if (longer := footprint.with_inputs(stored)) != footprint:
            run.save_footprint(longer)


def _code_folder(settings: Settings) -> Path:
    return all_sources(settings.classes)[0].root


def _ids_with_prefix_of(planned: str, store: Store) -> list[str]:
    folder = store.run(planned).path.parent
    if not folder.exists():
        return []
    status = folder.stat()
    listed = _ids_by_prefix(folder.absolute(), status.st_mtime_ns, status.st_nlink)
    return listed.get(planned[:SHARED_PREFIX_LENGTH], [])


@lru_cache(maxsize=1)
def _ids_by_prefix(folder: Path, *version: int) -> dict[str, list[str]]:
    """`version` is only a key of the cache, so that a changed folder is listed again."""
    ids = defaultdict(list)
    for run in sorted(folder.iterdir()):
        ids[run.name[:SHARED_PREFIX_LENGTH]].append(run.name)
    return ids
