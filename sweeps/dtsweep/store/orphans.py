"""The runs that no sweep refers to."""

import shutil
import time
from dataclasses import dataclass

from dtsweep.store.records import RunRecord
from dtsweep.store.store import RunFolder, Store, is_locked, try_lock


@dataclass(frozen=True)
class Orphan:
    folder: RunFolder
    record: RunRecord | None
    size: int
    """In bytes."""

    def delete(self) -> bool:
        """Delete the run unless a sweep has begun to train it, and say whether it was deleted."""
        # In one step, so that an interruption leaves no run with half of its files.
        doomed = self.folder.path.with_name(f"deleted-{time.time_ns()}")
        with try_lock(self.folder.lock) as held:
            if held:
                self.folder.path.rename(doomed)
                shutil.rmtree(doomed)
            return held


def orphans(store: Store, *, earlier: bool) -> list[Orphan]:
    """Find the unused runs. With `earlier`, a sweep's earlier versions do not count as a use."""
    folders = store.runs()  # First: a sweep's record is saved before its runs begin.
    wanted = store.referred_to(earlier=not earlier)
    return [
        Orphan(each, each.record(), sum(file.lstat().st_size for file in each.path.rglob("*.*")))
        for each in folders
        if each.path.name not in wanted and not is_locked(each.lock)
    ]
