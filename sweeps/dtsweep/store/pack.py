"""One sweep as a zip file, which holds a store with all that the sweep needs and no more."""

import io
import itertools
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dtcore.config import Settings
from dtcore.files import replacing
from dtsweep.store.choices import all_choices, speaks_for
from dtsweep.store.ids import code_name
from dtsweep.store.locks import shared_lock
from dtsweep.store.records import Candidate, EvaluationResult, ProbeResult, RunRecord, Sweep
from dtsweep.store.redaction import Withholding, each_text
from dtsweep.store.store import RunFolder, Store, as_stored, read_record
from dtsweep.text.errors import UserError, suggest

Kinds = dict[str, type | None]
"""Patterns of files, each with its kind of record if that has settings."""

OF_THE_STORE: Kinds = {"store.json": None, "lengths/*": None}
OF_A_RUN: Kinds = {
    "checkpoint.pt": None,
    "run.json": RunRecord,
    "footprint.json": None,
    "epochs/*.pt": None,
    "evaluations/*.json": EvaluationResult,
    "probes/*.json": ProbeResult,
}
"""The checkpoint comes first, so a run that is being trained has no results that it lacks."""


class Packed(NamedTuple):
    runs: int
    files_left_out: list[str]
    """Those that the user's code read, by their paths from its folder."""
    settings_left_out: list[str]


def pack(name: str, store: Store, file: Path, included: Collection[str] = ()) -> Packed:
    """Of the files that the code read, and the withheld settings, it has only those `included`."""
    if "~" in name:
        raise UserError(f'"{name}" is an earlier version. Run its spec under another --name first.')
    sweep = store.sweep(name)
    with shared_lock(store.lock):
        runs = [store.run(each) for each in sorted(store.referred_to(earlier=False, by=name))]
        settings = [record.settings for run in runs if (record := run.record())]
        codes = {code_name(each.code, each.depends_on) for each in settings}
        codes |= {test.code for cell in sweep.cells for test in cell.evaluations}
        beside_code = _files_in([store.code / code for code in sorted(codes - {""})])
        others = {own for path, own in beside_code.items() if path.suffix != ".py"}
        withholding = Withholding.of(sweep, store, settings)
        included = {Path(each).as_posix() for each in included}
        for unknown in included - (known := others | {*withholding.settings.values()}):
            hint = suggest(unknown, sorted(known)) if known else "Nothing is left out."
            raise UserError(f'--include: the pack would not leave out any "{unknown}". {hint}')
        withholding, left_out = withholding.but_for(included), others - included

        code = (path for path, short in beside_code.items() if short not in left_out)
        contents = itertools.chain(
            _records(sweep, runs, store, withholding),
            _choices([*settings, *(cell.settings for cell in sweep.cells)], store, withholding),
            ((path, path.read_bytes()) for path in code),
        )
        with (
            replacing(file) as written,
            zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for path, content in contents:
                archive.writestr(str(path.relative_to(store.root)), content)
    return Packed(len(settings), sorted(left_out), sorted({*withholding.settings.values()}))


def _records(
    sweep: Sweep, runs: list[RunFolder], store: Store, withholding: Withholding
) -> Iterator[tuple[Path, bytes]]:
    of_the_sweep: Kinds = {"sweep.json": Sweep, "best.yaml": None}
    of_the_sweep |= {f"samples/{study}-*.json": Candidate for study in sweep.studies}
    folders = {store.root: OF_THE_STORE, store.sweep_folder(sweep.name): of_the_sweep}
    for folder, kinds in (folders | {run.path: OF_A_RUN for run in runs}).items():
        for pattern, kind in kinds.items():
            for path in sorted(folder.glob(pattern)):
                yield path, _content(path, kind, withholding)


def _choices(
    runs: list[Settings], store: Store, withholding: Withholding
) -> Iterator[tuple[Path, bytes]]:
    """Those that speak for these runs, whichever search made them."""
    own = (each for each in all_choices(store) if any(speaks_for(each, run) for run in runs))
    for choice in dict.fromkeys(map(withholding.applied, own)):
        yield store.choice_file(choice), as_stored(choice)


def _files_in(folders: list[Path]) -> dict[Path, str]:
    """Each with its path from its folder."""
    return {
        path: path.relative_to(folder).as_posix()
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _content(path: Path, kind: type | None, withholding: Withholding) -> bytes:
    content = path.read_bytes()
    if not withholding.settings:
        return content
    if kind:
        if (record := read_record(path, kind, quiet=True)) is None:
            raise UserError(f"{path} is damaged. Run the sweep again before you pack it.")
        return as_stored(withholding.applied(record))
    if path.suffix == ".pt":
        return _checkpoint_without(path, withholding)
    return withholding.text(content.decode()).encode() if path.suffix == ".yaml" else content


def _checkpoint_without(path: Path, withholding: Withholding) -> bytes:
    """A user's optimizer, or an attribute that is saved, may have a copy of a setting."""
    import torch  # Only a pack that withholds a setting needs it.

    if not zipfile.is_zipfile(path):
        raise UserError(
            f"{path} is damaged. Delete it, or run the sweep again, before you pack it."
        )
    stored = torch.load(path, map_location="cpu", weights_only=True)
    stored["settings"]["own"] = withholding.values(stored["settings"].get("own", ()))
    stored["optimizer"] = each_text(stored["optimizer"], withholding.text)
    torch.save(stored, buffer := io.BytesIO())
    return buffer.getvalue()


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
