"""One sweep as a zip file, which holds a store with all that the sweep needs and no more."""

import stat
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from dtcore.files import replacing
from dtsweep.errors import UserError
from dtsweep.store.identity import code_name
from dtsweep.store.locks import shared_lock
from dtsweep.store.store import Store

OF_A_RUN = ("checkpoint.pt", "run.json", "epochs/*.pt", "evaluations/*.json", "probes/*.json")
"""The checkpoint comes first, so a run that is being trained has no results that it lacks."""


def pack(name: str, store: Store, file: Path) -> int:
    """Returns how many runs it has."""
    if "~" in name:
        raise UserError(f'"{name}" is an earlier version. Run its spec under another --name first.')
    sweep = store.sweep(name)
    with shared_lock(store.lock), replacing(file) as written:
        runs = [store.run(each) for each in sorted(store.referred_to(earlier=False, by=name))]
        records = [record for run in runs if (record := run.record())]
        codes = {code_name(each.settings.code, each.settings.depends_on) for each in records}
        codes |= {test.code for cell in sweep.cells for test in cell.evaluations}
        own = ("sweep.json", "best.yaml", *(f"samples/{study}-*.json" for study in sweep.studies))
        patterns = [
            (store.root, ("store.json", "lengths/*")),
            (store.sweep_folder(name), own),
            *((store.code / code, ("**/*",)) for code in sorted(codes - {""})),
            *((run.path, OF_A_RUN) for run in runs),
        ]
        with zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as archive:
            for path in (p for at, own in patterns for each in own for p in sorted(at.glob(each))):
                if path.is_file() and "__pycache__" not in path.parts:
                    archive.writestr(str(path.relative_to(store.root)), path.read_bytes())
    return len(records)


@contextmanager
def unpacked(file: Path, beside: Store) -> Iterator[Store]:
    """A temporary store with the file's content, on the same disk as the one that is to get it."""
    try:
        with zipfile.ZipFile(file) as archive:
            for member in filter(_leads_outside, archive.infolist()):
                cause = f"has {member.filename!r}, which leads outside it."
                raise UserError(f"{file} {cause} Nothing was merged.")
            if "store.json" not in archive.namelist():
                raise UserError(f"{file} has no store.json, so `dtsweep pack` did not make it.")
            beside.create()
            with tempfile.TemporaryDirectory(prefix=".unpacked-", dir=beside.root) as folder:
                archive.extractall(folder)
                yield Store(Path(folder))
    except (zipfile.BadZipFile, zlib.error, EOFError):
        raise UserError(f"{file} is not a whole zip file. Pack or copy it again.") from None


def _leads_outside(member: zipfile.ZipInfo) -> bool:
    path = PurePosixPath(member.filename.replace("\\", "/"))
    return path.is_absolute() or ".." in path.parts or stat.S_ISLNK(member.external_attr >> 16)
