"""Merging another store's sweeps and runs into this one. The other store is only read.

Each file is replaced atomically, and a file that marks work as done is written after that work's
files. So an interrupted merge leaves a valid store, and repeating the merge completes it.
"""

import itertools
import shutil
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError, DamagedError
from dtcore.files import atomic_write
from dtsweep.store.locks import shared_lock, try_lock
from dtsweep.store.orphans import is_a_run
from dtsweep.store.run_records import RunRecord
from dtsweep.store.store import RunFolder, Store
from dtsweep.store.sweep_records import Candidate, Sweep
from dtsweep.store.weights import record_of, without_times
from dtsweep.text.errors import UserError

NEW, FURTHER, KNOWN = "new", "further on", "already here"

Samples = dict[tuple[str, int], Candidate]
"""A search's samples, by their study and their number."""


@dataclass
class Merged:
    sweeps: dict[str, str] = field(default_factory=dict)
    """Each sweep's name in this store, by its name in the other."""
    runs: Counter[str] = field(default_factory=Counter)
    other_weights: int = 0
    """The number of runs that both stores had trained equally far, with different rounding."""
    left_out: list[str] = field(default_factory=list)


def merge(other: Store, store: Store) -> Merged:
    merged = Merged()
    store.create()
    with shared_lock(store.lock):
        clashes = {run.path.name for run in other.runs() if _has_other_footprint(run, store)}
        _copy_missing(other.root, store.root, "choices/*.json", "withheld/*")
        for name in other.sweep_names():  # Sweeps come first, or `clean` could delete their runs.
            try:
                if clashes and (shared := clashes & other.run_ids_in_use(earlier=True, by=name)):
                    raise UserError(
                        f'The sweep "{name}" has the run {min(shared)}, whose code read or did '
                        "other things there than here. Merge it into another results folder."
                    )
                merged.sweeps[name] = _merge_sweep(name, other, store)
            except UserError as error:
                merged.left_out.append(str(error))
        _copy_missing(other.root, store.root, "code/**/*", "lengths/*")
        for run in other.runs():
            if run.path.name in clashes:
                merged.left_out.append(f"{run.path} differs from the run with the same id here.")
            elif is_a_run(run.path) and not run.path.name.startswith("deleted-"):
                _merge_run(run, store.run(run.path.name), merged)
    return merged


def _has_other_footprint(incoming: RunFolder, store: Store) -> bool:
    theirs = incoming.footprint()
    ours = store.run(incoming.path.name).footprint()
    return bool(theirs and ours and theirs.contradicts(ours))


def _merge_sweep(name: str, other: Store, store: Store) -> str:
    """Join a sweep with its copy here, or add it under a free name. Return its name here."""
    incoming = other.sweep_record(name)
    samples = _samples(other, name)
    for new_name in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
        present = store.sweep_record(new_name) if new_name in store.sweep_names() else None
        if present is None or _are_copies(incoming, samples, present, _samples(store, new_name)):
            break
    with store.lock_sweep(new_name):
        if present is None:
            store.save_sweep(replace(incoming, name=new_name))
        elif _progress(incoming) > _progress(present):
            # Keeping the present spec means that no earlier version is made.
            store.save_sweep(replace(incoming, name=new_name, spec=present.spec))
        for file in other.version_files(name)[1:]:
            store.add_oldest_version(new_name, file.read_bytes())
        known = _samples(store, new_name)
        for key, cell in samples.items():
            if key not in known or _sample_progress(cell) > _sample_progress(known[key]):
                store.save_sample(new_name, cell)
        patterns = ("samples/*.json", "best.yaml", "optuna.db", "source/**/*")
        _copy_missing(other.sweep_folder(name), store.sweep_folder(new_name), *patterns)
    return new_name


def _samples(store: Store, name: str) -> Samples:
    studies = store.sweep_record(name).studies
    cells = (cell for study in studies for cell in store.samples(name, study))
    return {(cell.sample.study, cell.sample.number): cell for cell in cells}


def _are_copies(sweep: Sweep, samples: Samples, other: Sweep, other_samples: Samples) -> bool:
    """Return whether two records are of the same sweep, though one may have got further."""
    ignored = dict.fromkeys(("name", "report", "log"))
    if sweep.spec | ignored != other.spec | ignored or sweep.studies != other.studies:
        return False
    shared = samples.keys() & other_samples.keys()
    same_draws = all(samples[key].first_runs == other_samples[key].first_runs for key in shared)
    fewer, more = sorted((_planned_ids(sweep), _planned_ids(other)), key=len)
    return same_draws and fewer <= more


def _planned_ids(sweep: Sweep) -> set[tuple[str | None, ...]]:
    """Return each run's id with its measurements' ids. These show a change of data or code."""
    return {
        (run_id, *(measurement.id for measurement in cell.measurements))
        for cell in sweep.cells
        for run_id in cell.runs.values()
    }


def _progress(sweep: Sweep) -> tuple[int, bool, bool]:
    return len(_planned_ids(sweep)), sweep.searched, not sweep.growing


def _sample_progress(cell: Candidate) -> tuple[int, bool, int]:
    sample = cell.sample
    return sample.epochs_done, sample.state not in ("running", "failed"), sample.seeds_scored


def _merge_run(incoming: RunFolder, present: RunFolder, merged: Merged) -> None:
    """Keep the copy that was trained further. Trust checkpoints, since a record may be stale."""
    with try_lock(present.lock) as held:
        if not held:
            merged.left_out.append(f"{present.path} is being trained. Merge again afterwards.")
            return
        try:
            ours = _RunCopy.read(present, damage=[])
            theirs = _RunCopy.read(incoming, damage=merged.left_out)
        except (CheckpointError, UserError) as error:
            merged.left_out.append(str(error))
            return
        if theirs.record is None:
            return
        same = ours.is_same_as(theirs)
        further = theirs.is_better_than(ours)
        if further and not same:
            present.set_results_aside()
        if further and theirs.checkpoint is not None:
            with atomic_write(present.checkpoint) as file:
                file.write(theirs.checkpoint)
        if further or same:
            if footprint := incoming.footprint():
                known = present.footprint() or footprint
                present.save_footprint(known.with_inputs(footprint.inputs))
            if theirs.record.state != "partial":  # Otherwise results are newer than the weights.
                _copy_missing(incoming.path, present.path, "evaluations/*.json", "probes/*.json")
            _copy_missing(incoming.path, present.path, "epochs/*.pt", "log.txt")
            record = ours.record if ours.record and not further else theirs.record
            if present.record(quiet=True) != record:
                present.save_record(record)
                present.clear_attempt()
        elif ours.record and ours.record.epochs_done == theirs.record.epochs_done:
            merged.other_weights += 1  # Their results are of other weights, so cannot be added.
        elif ours.record and ours.record.epochs_done < theirs.record.epochs_done:
            merged.left_out.append(f"{incoming.path} is further on, but has no weights.")
        merged.runs[KNOWN if not further else FURTHER if ours.record else NEW] += 1


class _RunCopy(NamedTuple):
    """One store's copy of a run. If the checkpoint opens, the record is made from it."""

    record: RunRecord | None
    checkpoint: bytes | None = None

    @classmethod
    def read(cls, run: RunFolder, damage: list[str]) -> "_RunCopy":
        try:
            content = run.checkpoint.read_bytes()
            checkpoint = Checkpoint.from_bytes(content, run.checkpoint)
        except (FileNotFoundError, DamagedError) as error:
            if isinstance(error, DamagedError):
                damage.append(str(error))
            return cls(run.record())
        return cls(run.record() if checkpoint.imported else record_of(checkpoint), content)

    def is_same_as(self, other: "_RunCopy") -> bool:
        if self.record is None or other.record is None:
            return False
        ids = {self.record.weights_id, other.record.weights_id} - {None}
        return len(ids) < 2 and without_times(self.record.history) == without_times(
            other.record.history
        )

    def is_better_than(self, other: "_RunCopy") -> bool:
        """A bare record never replaces weights, nor a partial run a finished run's results."""
        has_weights = self.checkpoint is not None
        if self.record is None or other.record is None:
            return other.record is None and (has_weights or other.checkpoint is None)
        if other.checkpoint is not None:
            return has_weights and self.record.epochs_done > other.record.epochs_done
        if other.record.state == "partial":
            return has_weights or self.record.state != "partial"
        return has_weights and self.is_same_as(other)


def _copy_missing(source: Path, target: Path, *patterns: str) -> None:
    for file in [file for pattern in patterns for file in sorted(source.glob(pattern))]:
        copy = target / file.relative_to(source)
        if file.is_file() and not copy.exists():
            with file.open("rb") as read, atomic_write(copy) as written:
                shutil.copyfileobj(read, written)
