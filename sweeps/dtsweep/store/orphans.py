"""The runs that no sweep refers to."""

import re
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from dtsweep.store.locks import is_locked, try_lock
from dtsweep.store.records import RunRecord
from dtsweep.store.store import RunFolder, Store


@dataclass(frozen=True)
class Orphan:
    folder: RunFolder
    record: RunRecord | None
    size: int
    """In bytes."""

    def delete(self) -> bool:
        """Delete the run unless a sweep has begun to train it, and say whether it was deleted."""
        path = self.folder.path
        if path.is_symlink():  # What it leads to is not this store's.
            path.unlink()
            return True
        # In one step, so that an interruption leaves no run with half of its files.
        doomed = path.with_name(f"deleted-{time.time_ns()}")
        with try_lock(self.folder.lock) as held:
            if held:
                path.rename(doomed)
                shutil.rmtree(doomed)
            return held


def orphans(store: Store, *, earlier: bool) -> list[Orphan]:
    """Find the unused runs. With `earlier`, a sweep's earlier versions do not count as a use."""
    folders = store.runs()  # First: a sweep's record is saved before its runs begin.
    wanted = store.referred_to(earlier=not earlier)
    return [
        Orphan(each, each.record(), size_of(each.path))
        for each in folders
        if is_a_run(each.path) and each.path.name not in wanted and not is_locked(each.lock)
    ]


def is_a_run(path: Path) -> bool:
    """Whether dtsweep made this folder: as a run, or in deleting one."""
    named_as_one = re.fullmatch(r"[a-z2-7]{16}", path.name)
    has_our_files = any((path / name).exists() for name in ("run.json", "log.txt", "lock"))
    return bool(re.fullmatch(r"deleted-\d{19}", path.name) or (named_as_one and has_our_files))


def size_of(folder: Path) -> int:
    return 0 if folder.is_symlink() else sum(file.lstat().st_size for file in folder.rglob("*.*"))
