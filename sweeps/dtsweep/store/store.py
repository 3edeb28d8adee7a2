"""The results folder. It holds plain files, each replaced atomically, and no absolute paths.

A run's checkpoint is the source of truth. Every JSON record of a run can be made again from it, so
a damaged record is reported and then treated as missing.
"""

import functools
import hashlib
import json
import logging
import os
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from dtcore.files import atomic_write
from dtsweep.store import migrate
from dtsweep.store.locks import shared_lock, try_lock
from dtsweep.store.measurements import EvaluationResult, ProbeResult
from dtsweep.store.run_records import Failure, Footprint, RunRecord
from dtsweep.store.sweep_records import Candidate, Cell, SearchChoice, Sweep
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import counted, is_plain_name

FORMAT = 2
_RECORD_START = b'{"format":%d' % FORMAT

Record = TypeVar("Record")
log = logging.getLogger(__name__)


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class RunFolder:
    """One run's files. Write its checkpoint and results only while holding its lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.checkpoint = path / "checkpoint.pt"
        self.log = path / "log.txt"
        self.lock = path / "lock"

    def record(self, *, quiet: bool = False) -> RunRecord | None:
        return read_record(self.path / "run.json", RunRecord, quiet=quiet)

    @property
    def has_weights(self) -> bool:
        """Whether the checkpoint exists and is not truncated."""
        return zipfile.is_zipfile(self.checkpoint)

    def epoch_checkpoint(self, epochs: int) -> Path:
        """Return the path of the weights that were saved after this many epochs."""
        return self.path / "epochs" / f"{epochs}.pt"

    def save_record(self, record: RunRecord) -> None:
        _write(self.path / "run.json", record)

    def measured(self, evaluation_id: str | None) -> EvaluationResult | None:
        return read_record(self.path / "evaluations" / f"{evaluation_id}.json", EvaluationResult)

    def save_measured(self, measured: EvaluationResult) -> None:
        _write(self.path / "evaluations" / f"{measured.evaluation.id}.json", measured)

    def probed(self, probe_id: str | None) -> ProbeResult | None:
        return read_record(self.path / "probes" / f"{probe_id}.json", ProbeResult)

    def save_probed(self, probed: ProbeResult) -> None:
        _write(self.path / "probes" / f"{probed.probe.id}.json", probed)

    def footprint(self) -> Footprint | None:
        """Read the footprint. A damaged one contradicts every other, so its run is not reused."""
        file = self.path / "footprint.json"
        footprint = read_record(file, Footprint, quiet=True)
        if footprint is None and file.exists():
            return Footprint(first_losses=(-1e30,))
        return footprint

    def save_footprint(self, footprint: Footprint) -> None:
        _write(self.path / "footprint.json", footprint)

    def failure(self) -> Failure | None:
        return read_record(self.path / "failure.json", Failure)

    def save_failure(self, failure: Failure) -> None:
        _write(self.path / "failure.json", failure)

    def append_log(self, *lines: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as file:
            timestamp = now()
            file.writelines(f"{timestamp} {line}\n" for line in lines)

    def clear_attempt(self) -> None:
        """Delete the failure record and the temporary files of an earlier attempt."""
        for stale in (self.path / "failure.json", *self.path.glob("**/.*.tmp")):
            stale.unlink(missing_ok=True)

    def set_results_aside(self) -> None:
        """Move away the results of weights that are gone. Training again may round differently."""
        for results in (self.path / name for name in ("evaluations", "probes", "epochs")):
            if results.exists():
                results.rename(f"{results}-until-{time.time_ns()}")


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.lock = root / "lock"
        self.code = root / "code"
        """A copy of each version of a user's code. Only `load_network` imports from it."""
        self._marker = root / "store.json"
        self._format = 0
        if not self.exists:
            return
        try:
            self._format = int(json.loads(self._marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{self._marker} is damaged. It holds no results: delete it, and try again."
            ) from None
        if self._format > FORMAT:
            raise UserError(
                f"{root} is a store of format {self._format}, and this dtsweep reads up to "
                f"{FORMAT}. Upgrade dtsweep, or name another folder with --results."
            )

    def create(self) -> None:
        """Create the store, or raise its format number so that older releases refuse it."""
        if self._format < FORMAT or not self.exists:
            with atomic_write(self._marker) as file:
                file.write(_RECORD_START + b"}\n")
            self._format = FORMAT

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    @contextmanager
    def lock_sweep(self, sweep: str) -> Iterator[None]:
        """Lock the sweep against other writers, and the store against deletions."""
        self.create()
        with shared_lock(self.lock), try_lock(self.sweep_folder(sweep) / "lock") as held:
            if not held:
                raise UserError(
                    f'The sweep "{sweep}" is already running. Wait, or use another --name.'
                )
            yield

    def run(self, run_id: str) -> RunFolder:
        return RunFolder(self.root / "runs" / run_id)

    def runs(self) -> list[RunFolder]:
        return [RunFolder(path) for path in sorted(self.root.glob("runs/*/"))]

    def run_ids_in_use(self, *, earlier: bool, by: str | None = None) -> set[str]:
        """Return the ids of the runs that all sweeps, or the sweep `by`, use or were started from.

        With `earlier`, include the sweeps' earlier versions. A record that cannot be read raises
        an error, because it may refer to more runs.
        """
        folders = [self.sweep_folder(by)] if by else _list_folder(self.root / "sweeps")
        cells = [cell for folder in folders for cell in _stored_cells(folder, earlier=earlier)]
        run_ids = _run_ids(cells)
        parents = {parent for cell in cells for parent in cell.parents.values()}
        # A parent's sweep may have been removed, so its parent is read from its record.
        while new_ids := parents - run_ids:
            run_ids |= new_ids
            runs = (run for run in map(self.run, new_ids) if run.path.exists())
            records = (_read_or_refuse(run.path / "run.json", RunRecord) for run in runs)
            parents = {parent for record in records if (parent := record.settings.init_from)}
        return run_ids

    def lengths(self) -> set[int]:
        """Return every value of `epochs` under which a run that can train on may be stored."""
        return {int(file.name) for file in self.root.glob("lengths/*") if file.name.isdecimal()}

    def note_length(self, epochs: int) -> None:
        (self.root / "lengths").mkdir(exist_ok=True)
        (self.root / "lengths" / str(epochs)).touch()

    def versions(self, name: str) -> Iterator[Sweep]:
        """Yield the sweep's readable records, newest first."""
        records = (read_record(file, Sweep, quiet=True) for file in self.version_files(name))
        return filter(None, records)

    def version_files(self, name: str) -> list[Path]:
        """List the sweep's record files, newest first. `NAME~1` is the second, and so on."""
        folder = self.sweep_folder(name)
        return [folder / "sweep.json", *sorted(folder.glob("earlier/*.json"), reverse=True)]

    def recent_runs(self, count: int | None = None) -> list[RunFolder]:
        records = sorted(self.root.glob("runs/*/run.json"), key=lambda f: -f.stat().st_mtime)
        return [RunFolder(file.parent) for file in records[:count]]

    def choices(self) -> list[SearchChoice]:
        """Read the choices of searches that were removed, or that ran in another store."""
        files = sorted(self.root.glob("choices/*.json"))
        return [choice for file in files if (choice := read_record(file, SearchChoice))]

    def save_choice(self, choice: SearchChoice) -> None:
        _write(self.choice_file(choice), choice)

    def choice_file(self, choice: SearchChoice) -> Path:
        return self.root / "choices" / f"{hashlib.sha256(as_stored(choice)).hexdigest()[:16]}.json"

    def withhold(self, key: str) -> None:
        """Remember the hash of a `--set` text, so that it stays secret once its sweep is gone."""
        (self.root / "withheld").mkdir(exist_ok=True)
        (self.root / "withheld" / key).touch()

    def is_withheld(self, key: str) -> bool:
        return (self.root / "withheld" / key).exists()

    def sweep_folder(self, name: str) -> Path:
        return self.root / "sweeps" / name.partition("~")[0]

    def source_folder(self, sweep: str) -> Path:
        """Where a sweep that came in a pack has its spec, its code and its requirements."""
        return self.sweep_folder(sweep) / "source"

    def winners_file(self, sweep: str) -> Path:
        return self.sweep_folder(sweep) / "best.yaml"

    def optuna_file(self, sweep: str) -> Path:
        return self.sweep_folder(sweep) / "optuna.db"

    def sweep_names(self) -> list[str]:
        return sorted(file.parent.name for file in self.root.glob("sweeps/*/sweep.json"))

    def search_names(self) -> list[str]:
        """List the sweeps that have or once had a search."""
        return [n for n in self.sweep_names() if (self.sweep_folder(n) / "samples").exists()]

    def sweep(self, name: str) -> Sweep:
        """Read a sweep, with its studies' samples among the cells."""
        sweep = self.sweep_record(name)
        samples = [cell for study in sweep.studies for cell in self.samples(name, study)]
        return replace(sweep, cells=(*samples, *_with_unique_test_names(sweep.cells))).labelled()

    def sweep_record(self, name: str) -> Sweep:
        file = self.sweep_file(name)
        if (sweep := read_record(file, Sweep, quiet=True)) is None:
            raise UserError(f"{file} is damaged. Run its spec again: its runs will be reused.")
        return replace(sweep, name=name)

    def sweep_file(self, name: str) -> Path:
        """Return the record file of `NAME`, or of an earlier version such as `NAME~2`."""
        plain, _, age = name.partition("~")
        if not is_plain_name(plain) or not (files := self.version_files(plain))[0].exists():
            hint = suggest(name, self.sweep_names())
            raise UserError(f'There is no sweep "{name}" in {self.root}. {hint}')
        if name != plain and not (age.isdecimal() and 0 < int(age) < len(files)):
            count = counted(len(files) - 1, "earlier version")
            raise UserError(f'There is no "{name}": "{plain}" has {count}. See `dtsweep sweeps`.')
        return files[int(age or 0)]

    def save_sweep(self, sweep: Sweep) -> None:
        """Save the record. The old record becomes an earlier version if its spec was different."""
        file = self.sweep_folder(sweep.name) / "sweep.json"
        before = read_record(file, Sweep)
        if before and is_superseded(before, sweep):
            _write(file.parent / "earlier" / f"{time.time_ns()}.json", before)
        _write(file, replace(sweep, cells=tuple(sweep.tested_cells)))

    def add_oldest_version(self, name: str, content: bytes) -> None:
        """Add a version behind all the others, so that they keep their numbers."""
        files = self.version_files(name)
        if all(file.read_bytes() != content for file in files):
            number = int(files[-1].stem) - 1 if len(files) > 1 else time.time_ns()
            with atomic_write(self.sweep_folder(name) / "earlier" / f"{number:019}.json") as file:
                file.write(content)

    def samples(self, sweep: str, study: str) -> list[Candidate]:
        files = sorted((self.sweep_folder(sweep) / "samples").glob(f"{study}-*.json"))
        return [cell for file in files if (cell := read_record(file, Candidate))]

    def all_samples(self) -> list[Candidate]:
        """Read the samples of every study that any sweep has had."""
        files = sorted(self.root.glob("sweeps/*/samples/*.json"))
        return [cell for file in files if (cell := read_record(file, Candidate, quiet=True))]

    def save_sample(self, sweep: str, cell: Candidate) -> None:
        _write(self.sample_file(sweep, cell), cell)

    def sample_file(self, sweep: str, cell: Candidate) -> Path:
        name = f"{cell.sample.study}-{cell.sample.number:06}.json"
        return self.sweep_folder(sweep) / "samples" / name


def is_superseded(before: Sweep, sweep: Sweep) -> bool:
    """Return whether `before` must be saved as an earlier version instead of being overwritten."""
    edited = json.dumps(before.spec) != json.dumps(sweep.spec)
    return edited or bool(_run_ids(before.cells) - _run_ids(sweep.cells))


def _with_unique_test_names(cells: tuple[Cell, ...]) -> Iterator[Cell]:
    """Rename imported runs' tests that share a name, because cells are compared by test name."""
    tests = {test.id: test for cell in cells for test in cell.evaluations if test.recorded}
    names = {key: test.name.partition(", iterations ")[0] for key, test in tests.items()}
    for suffix in (", {test.iterations} iterations", " ({test.id:.4})"):
        uses = Counter(names.values())
        for key, test in tests.items():
            if uses[names[key]] > 1:
                names[key] += suffix.format(test=test)
    for cell in cells:
        renamed = (replace(test, name=names.get(test.id, test.name)) for test in cell.evaluations)
        yield replace(cell, evaluations=tuple(renamed)) if cell.imported else cell


def _stored_cells(folder: Path, *, earlier: bool) -> list[Cell]:
    """Read the cells and samples in a sweep's folder. Raise an error if any cannot be read."""
    if folder.is_file():
        return []
    files = [file for file in _list_folder(folder) if file.name == "sweep.json"]
    if earlier:
        files += _list_folder(folder / "earlier", ".json")
    sweeps = [_read_or_refuse(file, Sweep) for file in files]
    cells = [cell for sweep in sweeps for cell in sweep.cells]
    studies = {study for sweep in sweeps for study in sweep.studies}
    for file in _list_folder(folder / "samples", ".json"):
        if earlier or not sweeps or file.name.partition("-")[0] in studies:
            cells.append(_read_or_refuse(file, Cell))
    return cells


def _list_folder(folder: Path, suffix: str = "") -> list[Path]:
    """Unlike `glob`, raise an error for an unreadable folder instead of calling it empty."""
    paths = folder.iterdir() if os.path.lexists(folder) else ()
    return [path for path in paths if path.name.endswith(suffix) and path.name[0] != "."]


def _run_ids(cells: Iterable[Cell]) -> set[str]:
    return {run_id for cell in cells for run_id in cell.runs.values() if run_id}


_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def read_record(path: Path, kind: type[Record], *, quiet: bool = False) -> Record | None:
    """Read a record of any earlier or current format. Return None if it is missing or damaged."""
    try:
        content = path.read_bytes()
        if not content.startswith(_RECORD_START + b","):
            stored = json.loads(content)
            if stored.get("format", 1) > FORMAT:
                raise UserError(f"{path} was written by a newer dtsweep. Upgrade to read it.")
            if "format" not in stored:
                stored = migrate.record(stored, kind)
            content = json.dumps(stored).encode()
        record: Record = _adapter(kind).validate_json(content)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError, AttributeError):
        if not quiet:
            log.warning("%s is damaged. `dtsweep run` makes it again.", path)
        return None
    return record


def _read_or_refuse(path: Path, kind: type[Record]) -> Record:
    if (record := read_record(path, kind, quiet=True)) is None:
        cause = "is damaged or missing, so the runs that it needs are not known."
        raise UserError(f"{path} {cause} Nothing was deleted. Run its spec again, or restore it.")
    return record


def as_stored(record: object) -> bytes:
    return _RECORD_START + b"," + _adapter(type(record)).dump_json(record)[1:] + b"\n"


def _write(path: Path, record: object) -> None:
    with atomic_write(path) as file:
        file.write(as_stored(record))
