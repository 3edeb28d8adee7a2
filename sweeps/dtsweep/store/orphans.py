"""Finding and deleting the runs that no sweep refers to."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from dtsweep.store.locks import is_locked, try_lock
from dtsweep.store.run_records import RunRecord
from dtsweep.store.store import RunFolder, Store


@dataclass(frozen=True)
class Orphan:
    folder: RunFolder
    record: RunRecord | None
    size: int  # In bytes.

    def delete(self) -> bool:
        """Delete the run unless a sweep has begun to train it, and say whether it was deleted."""
        path = self.folder.path
        if path.is_symlink():  # The link's target does not belong to this store.
            path.unlink()
            return True
        # Renaming first means that an interruption leaves no run with half of its files.
        doomed = path.with_name(f"deleted-{time.time_ns()}")
        with try_lock(self.folder.lock) as held:
            if held:
                path.rename(doomed)
                shutil.rmtree(doomed)
            return held


def orphans(store: Store, *, earlier: bool) -> list[Orphan]:
    """Find the unused runs. With `earlier`, a sweep's earlier versions do not count as a use."""
    runs = store.runs()  # List them first, because a sweep's record is saved before its runs.
    in_use = store.run_ids_in_use(earlier=not earlier)
    return [
        Orphan(run, run.record(), size_of(run.path))
        for run in runs
        if is_a_run(run.path) and run.path.name not in in_use and not is_locked(run.lock)
    ]


def is_a_run(path: Path) -> bool:
    """Return whether dtsweep made this folder, for a run or while deleting one."""
    has_run_id = re.fullmatch(r"[a-z2-7]{16}", path.name)
    has_our_files = any((path / name).exists() for name in ("run.json", "log.txt", "lock"))
    return bool(re.fullmatch(r"deleted-\d{19}", path.name) or (has_run_id and has_our_files))


def size_of(folder: Path) -> int:
    return 0 if folder.is_symlink() else sum(file.lstat().st_size for file in folder.rglob("*.*"))
