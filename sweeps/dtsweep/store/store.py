"""The results folder: plain files, each replaced whole. No path in it is absolute.

A run's checkpoint is its truth. Every JSON record of a run can be made again from it, so a damaged
one is reported and then treated as missing.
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

from dtcore.files import replacing
from dtsweep.store import migrate
from dtsweep.store.locks import shared_lock, try_lock
from dtsweep.store.records import (
    Candidate,
    Cell,
    Choice,
    EvaluationResult,
    Failure,
    Footprint,
    ProbeResult,
    RunRecord,
    Sweep,
)
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import counted, is_plain_name

FORMAT = 2
_MARK = b'{"format":%d' % FORMAT
"""How every record begins."""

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
        """Whether its checkpoint is there, and is not cut short."""
        return zipfile.is_zipfile(self.checkpoint)

    def kept(self, epochs: int) -> Path:
        """The checkpoint, without its optimizer, as it was after so many epochs."""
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
        """A damaged one contradicts every other, so that its run is not reused."""
        file = self.path / "footprint.json"
        found = read_record(file, Footprint, quiet=True)
        return Footprint(first_losses=(-1e30,)) if found is None and file.exists() else found

    def save_footprint(self, footprint: Footprint) -> None:
        _write(self.path / "footprint.json", footprint)

    def failure(self) -> Failure | None:
        return read_record(self.path / "failure.json", Failure)

    def save_failure(self, failure: Failure) -> None:
        _write(self.path / "failure.json", failure)

    def append_log(self, *lines: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        with self.log.open("a", encoding="utf-8") as file:
            time_now = now()
            file.writelines(f"{time_now} {line}\n" for line in lines)

    def clear_attempt(self) -> None:
        """Clear away what an earlier attempt left."""
        for stale in (self.path / "failure.json", *self.path.glob("**/.*.tmp")):
            stale.unlink(missing_ok=True)

    def set_results_aside(self) -> None:
        """They describe weights that are gone, which another CPU would not reproduce."""
        for results in (self.path / name for name in ("evaluations", "probes", "epochs")):
            if results.exists():
                results.rename(f"{results}-until-{time.time_ns()}")


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root
        self._marker, self.lock = root / "store.json", root / "lock"
        self._format = 0
        if not self._marker.exists():
            return
        try:
            self._format = version = int(json.loads(self._marker.read_bytes())["format"])
        except (ValueError, KeyError, TypeError):
            raise UserError(
                f"{self._marker} is damaged. It holds no results: delete it, and try again."
            ) from None
        if version > FORMAT:
            raise UserError(
                f"{root} is a store of format {version}, and this dtsweep reads up to {FORMAT}. "
                "Upgrade dtsweep, or name another folder with --results."
            )

    def create(self) -> None:
        """Make it, or mark it so that a release which cannot read today's records refuses it."""
        if self._format < FORMAT or not self.exists:
            with replacing(self._marker) as file:
                file.write(_MARK + b"}\n")
            self._format = FORMAT

    @property
    def exists(self) -> bool:
        return self._marker.exists()

    @contextmanager
    def driving(self, sweep: str) -> Iterator[None]:
        """Be the sweep's only writer, in a store from which nothing is deleted meanwhile."""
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

    def referred_to(self, *, earlier: bool, by: str | None = None) -> set[str]:
        """The ids of every sweep's runs, or one's, and with `earlier` of its earlier versions' too.

        It raises an error for whatever it cannot read, since that may refer to more.
        """
        cells: list[Cell] = []
        folders = [self.sweep_folder(by)] if by else _listed(self.root / "sweeps")
        for folder in (each for each in folders if not each.is_file()):
            files = [file for file in _listed(folder) if file.name == "sweep.json"]
            files += _listed(folder / "earlier", ".json") if earlier else ()
            sweeps = [_read_or_refuse(file, Sweep) for file in files]
            cells += [cell for sweep in sweeps for cell in sweep.cells]
            studies = {study for sweep in sweeps for study in sweep.studies}
            for file in _listed(folder / "samples", ".json"):
                if earlier or not sweeps or file.name.partition("-")[0] in studies:
                    cells.append(_read_or_refuse(file, Cell))
        wanted = _run_ids(cells)
        parents = {parent for cell in cells for parent in cell.parents.values()}
        while new := parents - wanted:  # No sweep need be left that knows of a parent's parent.
            wanted |= new
            kept = (self.run(each) for each in new if self.run(each).path.exists())
            records = (_read_or_refuse(run.path / "run.json", RunRecord) for run in kept)
            parents = {each.settings.init_from for each in records if each.settings.init_from}
        return wanted

    def lengths(self) -> set[int]:
        """Every number of epochs that a run which can go on may have."""
        return {int(file.name) for file in self.root.glob("lengths/*") if file.name.isdecimal()}

    def note_length(self, epochs: int) -> None:
        (self.root / "lengths").mkdir(exist_ok=True)
        (self.root / "lengths" / str(epochs)).touch()

    def versions(self, name: str) -> Iterator[Sweep]:
        """The sweep's records that can be read, from the latest back."""
        records = (read_record(file, Sweep, quiet=True) for file in self.version_files(name))
        return filter(None, records)

    def version_files(self, name: str) -> list[Path]:
        """From the latest back. `NAME~1` names the second of these, and so on."""
        folder = self.sweep_folder(name)
        return [folder / "sweep.json", *sorted(folder.glob("earlier/*.json"), reverse=True)]

    def recent_runs(self, count: int | None = None) -> list[RunFolder]:
        records = sorted(self.root.glob("runs/*/run.json"), key=lambda f: -f.stat().st_mtime)
        return [RunFolder(file.parent) for file in records[:count]]

    @property
    def code(self) -> Path:
        """It has a copy of each version of a user's code. Only `load_network` imports from it."""
        return self.root / "code"

    def choices(self) -> list[Choice]:
        """Those of searches that were removed, or that another store had."""
        return [
            each
            for f in sorted(self.root.glob("choices/*.json"))
            if (each := read_record(f, Choice))
        ]

    def save_choice(self, choice: Choice) -> None:
        _write(self.choice_file(choice), choice)

    def choice_file(self, choice: Choice) -> Path:
        return self.root / "choices" / f"{hashlib.sha256(as_stored(choice)).hexdigest()[:16]}.json"

    def withhold(self, key: str) -> None:
        """Remember, by a hash, a text that `--set` gave to a sweep which is to be removed."""
        (self.root / "withheld").mkdir(exist_ok=True)
        (self.root / "withheld" / key).touch()

    def is_withheld(self, key: str) -> bool:
        return (self.root / "withheld" / key).exists()

    def sweep_folder(self, name: str) -> Path:
        return self.root / "sweeps" / name.partition("~")[0]

    def winners_file(self, sweep: str) -> Path:
        return self.sweep_folder(sweep) / "best.yaml"

    def optuna_file(self, sweep: str) -> Path:
        return self.sweep_folder(sweep) / "optuna.db"

    def sweep_names(self) -> list[str]:
        return sorted(file.parent.name for file in self.root.glob("sweeps/*/sweep.json"))

    def search_names(self) -> list[str]:
        """The sweeps that have had a search."""
        return [n for n in self.sweep_names() if (self.sweep_folder(n) / "samples").exists()]

    def sweep(self, name: str) -> Sweep:
        """The sweep's record, with its studies' samples among the cells."""
        sweep = self.sweep_record(name)
        samples = [cell for study in sweep.studies for cell in self.samples(name, study)]
        return replace(sweep, cells=(*samples, *_tests_told_apart(sweep.cells))).labelled()

    def sweep_record(self, name: str) -> Sweep:
        sweep = read_record(file := self.sweep_file(name), Sweep, quiet=True)
        if sweep is None:
            raise UserError(f"{file} is damaged. Run its spec again: its runs will be reused.")
        return replace(sweep, name=name)

    def sweep_file(self, name: str) -> Path:
        plain, _, back = name.partition("~")
        if not is_plain_name(plain) or not (files := self.version_files(plain))[0].exists():
            hint = suggest(name, self.sweep_names())
            raise UserError(f'There is no sweep "{name}" in {self.root}. {hint}')
        if name != plain and not (back.isdecimal() and 0 < int(back) < len(files)):
            has = counted(len(files) - 1, "earlier version")
            raise UserError(f'There is no "{name}": "{plain}" has {has}. See `dtsweep sweeps`.')
        return files[int(back or 0)]

    def save_sweep(self, sweep: Sweep) -> None:
        """Save the record, and keep the one before it if that was of another spec."""
        file = self.sweep_folder(sweep.name) / "sweep.json"
        before = read_record(file, Sweep)
        if before and is_superseded(before, sweep):
            _write(file.parent / "earlier" / f"{time.time_ns()}.json", before)
        cells = tuple(sweep.tested_cells)
        _write(file, replace(sweep, cells=cells))

    def add_oldest_version(self, name: str, content: bytes) -> None:
        """It goes behind the others, so that each of those keeps its number."""
        _, *earlier = files = self.version_files(name)
        if all(file.read_bytes() != content for file in files):
            number = int(earlier[-1].stem) - 1 if earlier else time.time_ns()
            with replacing(self.sweep_folder(name) / "earlier" / f"{number:019}.json") as file:
                file.write(content)

    def samples(self, sweep: str, study: str) -> list[Candidate]:
        files = sorted((self.sweep_folder(sweep) / "samples").glob(f"{study}-*.json"))
        return [cell for file in files if (cell := read_record(file, Candidate))]

    def all_samples(self) -> list[Candidate]:
        """Those of every study that any sweep has had."""
        files = sorted(self.root.glob("sweeps/*/samples/*.json"))
        return [cell for file in files if (cell := read_record(file, Candidate, quiet=True))]

    def save_sample(self, sweep: str, cell: Candidate) -> None:
        _write(self.sample_file(sweep, cell), cell)

    def sample_file(self, sweep: str, cell: Candidate) -> Path:
        name = f"{cell.sample.study}-{cell.sample.number:06}.json"
        return self.sweep_folder(sweep) / "samples" / name


def is_superseded(before: Sweep, sweep: Sweep) -> bool:
    """Whether `before` becomes an earlier version, and is not only brought up to date."""
    edited = json.dumps(before.spec) != json.dumps(sweep.spec)
    return edited or bool(_run_ids(before.cells) - _run_ids(sweep.cells))


def _tests_told_apart(cells: tuple[Cell, ...]) -> tuple[Cell, ...]:
    """Cells are compared by their evaluations' names, which imported runs' tests must not share."""
    recorded = {each.id: each for cell in cells for each in cell.evaluations if each.recorded}
    names = {key: each.name.partition(", iterations ")[0] for key, each in recorded.items()}
    for detail in (lambda e: f", {e.iterations} iterations", lambda e: f" ({e.id[:4]})"):
        uses = Counter(names.values())
        names = {k: name + detail(recorded[k]) * (uses[name] > 1) for k, name in names.items()}  # type: ignore[no-untyped-call]
    return tuple(
        replace(
            cell,
            evaluations=tuple(replace(e, name=names.get(e.id, e.name)) for e in cell.evaluations),
        )
        if cell.imported
        else cell
        for cell in cells
    )


def _listed(folder: Path, suffix: str = "") -> list[Path]:
    """Unlike `glob`, this does not take a folder that it cannot read for an empty one."""
    found = folder.iterdir() if os.path.lexists(folder) else ()
    return [each for each in found if each.name.endswith(suffix) and each.name[0] != "."]


def _run_ids(cells: Iterable[Cell]) -> set[str]:
    return {run_id for cell in cells for run_id in cell.runs.values() if run_id}


_adapter: Callable[[type], TypeAdapter[Any]] = functools.cache(TypeAdapter)


def read_record(path: Path, kind: type[Record], *, quiet: bool = False) -> Record | None:
    try:
        if not (content := path.read_bytes()).startswith(_MARK + b","):
            stored = json.loads(content)
            if stored.get("format", 1) > FORMAT:
                raise UserError(f"{path} was written by a newer dtsweep. Upgrade to read it.")
            content = json.dumps(
                stored if "format" in stored else migrate.record(stored, kind)
            ).encode()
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
    return _MARK + b"," + _adapter(type(record)).dump_json(record)[1:] + b"\n"


def _write(path: Path, record: object) -> None:
    with replacing(path) as file:
        file.write(as_stored(record))
