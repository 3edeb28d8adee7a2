"""Packing a sweep into a zip file, which holds a store with only what that sweep needs."""

import io
import itertools
import stat
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import yaml

from dtcore.config import Settings
from dtcore.files import atomic_write
from dtsweep.store.choices import all_choices, applies_to
from dtsweep.store.ids import code_name
from dtsweep.store.locks import shared_lock
from dtsweep.store.measurements import EvaluationResult, ProbeResult
from dtsweep.store.redaction import Withholding, map_strings
from dtsweep.store.run_records import RunRecord
from dtsweep.store.store import RunFolder, Store, as_stored, read_record
from dtsweep.store.sweep_records import Candidate, Sweep
from dtsweep.text.errors import UserError, suggest

Patterns = dict[str, type | None]
"""File patterns, each with its type of record if the record may hold a secret setting."""

STORE_FILES: Patterns = {"store.json": None, "lengths/*": None}
RUN_FILES: Patterns = {
    "checkpoint.pt": None,
    "run.json": RunRecord,
    "footprint.json": None,
    "epochs/*.pt": None,
    "evaluations/*.json": EvaluationResult,
    "probes/*.json": ProbeResult,
}
"""The checkpoint is read first, so for a run in training it is never newer than the rest."""


class Packed(NamedTuple):
    runs: int
    files_left_out: list[str]
    """The files that the user's code read, as paths from the code's folder."""
    settings_left_out: list[str]


def pack(name: str, store: Store, file: Path, included: Collection[str] = ()) -> Packed:
    """Pack a sweep. Files that its code read, and secret settings, go in only if `included`."""
    if "~" in name:
        raise UserError(f'"{name}" is an earlier version. Run its spec under another --name first.')
    sweep = store.sweep(name)
    with shared_lock(store.lock):
        runs = list(map(store.run, sorted(store.run_ids_in_use(earlier=False, by=name))))
        settings = [record.settings for run in runs if (record := run.record())]
        codes = {code_name(run.code, run.depends_on) for run in settings}
        codes |= {test.code for cell in sweep.cells for test in cell.evaluations}
        code_files = _files_in([store.code / code for code in sorted(codes - {""})])
        inputs = {relative for path, relative in code_files.items() if path.suffix != ".py"}
        withholding = Withholding.of(sweep, store, settings)
        included = {Path(item).as_posix() for item in included}
        private = inputs | {*withholding.settings.values()}
        for unknown in included - private:
            hint = suggest(unknown, sorted(private)) if private else "Nothing is left out."
            raise UserError(f'--include: the pack would not leave out any "{unknown}". {hint}')
        withholding = withholding.except_for(included)
        left_out = inputs - included

        code = {path: relative for path, relative in code_files.items() if relative not in left_out}
        contents = itertools.chain(
            _records(sweep, runs, store, withholding),
            _choices([*settings, *(cell.settings for cell in sweep.cells)], store, withholding),
            ((path, path.read_bytes()) for path in code),
            _source(withholding.applied(sweep), runs, code, store),
        )
        with (
            atomic_write(file) as written,
            zipfile.ZipFile(written, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            for path, content in contents:
                archive.writestr(str(path.relative_to(store.root)), content)
    return Packed(len(settings), sorted(left_out), sorted({*withholding.settings.values()}))


def _records(
    sweep: Sweep, runs: list[RunFolder], store: Store, withholding: Withholding
) -> Iterator[tuple[Path, bytes]]:
    sweep_files: Patterns = {"sweep.json": Sweep, "best.yaml": None}
    sweep_files |= {f"samples/{study}-*.json": Candidate for study in sweep.studies}
    folders = {store.root: STORE_FILES, store.sweep_folder(sweep.name): sweep_files}
    for folder, patterns in (folders | {run.path: RUN_FILES for run in runs}).items():
        for pattern, kind in patterns.items():
            for path in sorted(folder.glob(pattern)):
                yield path, _redacted(path, kind, withholding)


def _source(
    sweep: Sweep, runs: list[RunFolder], code: dict[Path, str], store: Store
) -> Iterator[tuple[Path, bytes]]:
    """Yield a folder from which the sweep can be run again: its spec, code and requirements."""
    records = list(filter(None, (run.record() for run in runs)))
    versions = {
        n: v for r in records for segment in r.segments for n, v in segment.versions.items()
    }
    read = (pair for record in records for pair in record.settings.depends_on)
    installed = {name for names in metadata.packages_distributions().values() for name in names}
    versions |= {name: version for name, version in read if name in installed}
    # These cannot be had from an index by name.
    notes = [f"# {name} {versions.pop(name)}" for name in ("python", "dtsweep") if name in versions]
    pins = (f"{name}=={version.partition('+')[0]}" for name, version in sorted(versions.items()))
    files = {relative: path.read_bytes() for path, relative in code.items()}
    files["requirements.txt"] = "".join(f"{line}\n" for line in (*notes, *pins)).encode()
    files["spec.yaml"] = yaml.safe_dump(sweep.spec, sort_keys=False, allow_unicode=True).encode()
    return ((store.source_folder(sweep.name) / name, content) for name, content in files.items())


def _choices(
    runs: list[Settings], store: Store, withholding: Withholding
) -> Iterator[tuple[Path, bytes]]:
    """Yield the choices that apply to these runs, whichever search made them."""
    choices = (c for c in all_choices(store) if any(applies_to(c, run) for run in runs))
    for choice in dict.fromkeys(map(withholding.applied, choices)):
        yield store.choice_file(choice), as_stored(choice)


def _files_in(folders: list[Path]) -> dict[Path, str]:
    """Map each file in these folders to its path from its folder."""
    return {
        path: path.relative_to(folder).as_posix()
        for folder in folders
        for path in sorted(folder.rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }


def _redacted(path: Path, kind: type | None, withholding: Withholding) -> bytes:
    content = path.read_bytes()
    if not withholding.settings:
        return content
    if kind:
        if (record := read_record(path, kind, quiet=True)) is None:
            raise UserError(f"{path} is damaged. Run the sweep again before you pack it.")
        return as_stored(withholding.applied(record))
    if path.suffix == ".pt":
        return _redacted_checkpoint(path, withholding)
    return withholding.text(content.decode()).encode() if path.suffix == ".yaml" else content


def _redacted_checkpoint(path: Path, withholding: Withholding) -> bytes:
    """Also redact the optimizer's state, where a user's class may have saved a setting."""
    import torch  # Only a pack that withholds a setting needs it.

    if not zipfile.is_zipfile(path):
        raise UserError(
            f"{path} is damaged. Delete it, or run the sweep again, before you pack it."
        )
    stored = torch.load(path, map_location="cpu", weights_only=True)
    stored["settings"]["own"] = withholding.values(stored["settings"].get("own", ()))
    stored["optimizer"] = map_strings(stored["optimizer"], withholding.text)
    torch.save(stored, buffer := io.BytesIO())
    return buffer.getvalue()


@contextmanager
def unpacked_store(file: Path, beside: Store) -> Iterator[Store]:
    """Unpack a file into a temporary store, on the same disk as the store that will merge it."""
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
