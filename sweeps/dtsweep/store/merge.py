"""Bringing another store's sweeps and runs into this one. The other is only read.

Files are replaced whole, and each one that says "done" comes after those that it speaks for. So an
interrupted merge leaves a sound store, and the same merge again completes it.
"""

import itertools
import shutil
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError, DamagedError
from dtcore.files import replacing
from dtsweep.store.locks import shared_lock, try_lock
from dtsweep.store.orphans import is_a_run
from dtsweep.store.records import Candidate, RunRecord, Sweep
from dtsweep.store.store import RunFolder, Store
from dtsweep.store.weights import record_of, timeless
from dtsweep.text.errors import UserError

NEW, FURTHER, KNOWN = "new", "further on", "already here"
RESULTS = ("evaluations/*.json", "probes/*.json")


@dataclass
class Merged:
    sweeps: dict[str, str] = field(default_factory=dict)
    """The name that each has here, by the name that it had."""
    runs: Counter[str] = field(default_factory=Counter)
    other_weights: int = 0
    """Runs that both stores had finished, with different rounding."""
    left_out: list[str] = field(default_factory=list)


def merge(other: Store, store: Store) -> Merged:
    merged = Merged()
    store.create()
    with shared_lock(store.lock):
        unlike = {run.path.name for run in other.runs() if _is_another_training(run, store)}
        _add_missing(other.root, store.root, "choices/*.json", "withheld/*")
        for name in other.sweep_names():  # First, so that `clean` never finds a run without one.
            try:
                if unlike and (shared := unlike & other.referred_to(earlier=True, by=name)):
                    raise UserError(
                        f'The sweep "{name}" has the run {min(shared)}, whose code read or did '
                        "other things there than here. Merge it into another results folder."
                    )
                merged.sweeps[name] = _merge_sweep(name, other, store)
            except UserError as error:
                merged.left_out.append(str(error))
        _add_missing(other.root, store.root, "code/**/*", "lengths/*")
        for run in other.runs():
            if run.path.name in unlike:
                merged.left_out.append(
                    f"{run.path} is another training than the one of its id here."
                )
            elif is_a_run(run.path) and not run.path.name.startswith("deleted-"):
                _merge_run(run, store.run(run.path.name), merged)
    return merged


def _is_another_training(incoming: RunFolder, store: Store) -> bool:
    theirs, ours = incoming.footprint(), store.run(incoming.path.name).footprint()
    return bool(theirs and ours and theirs.contradicts(ours))


def _merge_sweep(name: str, other: Store, store: Store) -> str:
    incoming, samples = other.sweep_record(name), _samples(other, name)
    for new_name in itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2))):
        present = store.sweep_record(new_name) if new_name in store.sweep_names() else None
        if present is None or _same(incoming, samples, present, _samples(store, new_name)):
            break
    source, target = other.sweep_folder(name), store.sweep_folder(new_name)
    with store.driving(new_name):
        if present is None:
            store.save_sweep(replace(incoming, name=new_name))
        elif _reach(incoming) > _reach(present):  # With its own spec, it stays the same version.
            store.save_sweep(replace(incoming, name=new_name, spec=present.spec))
        for file in other.version_files(name)[1:]:
            store.add_oldest_version(new_name, file.read_bytes())
        known = _samples(store, new_name)
        for key, cell in samples.items():
            if key not in known or _sample_reach(cell) > _sample_reach(known[key]):
                store.save_sample(new_name, cell)
        _add_missing(source, target, "samples/*.json", "best.yaml", "optuna.db")
    return new_name


def _samples(store: Store, name: str) -> dict[tuple[str, int], Candidate]:
    studies = store.sweep_record(name).studies
    cells = (cell for study in studies for cell in store.samples(name, study))
    return {(cell.sample.study, cell.sample.number): cell for cell in cells}


def _same(
    one: Sweep,
    samples: dict[tuple[str, int], Candidate],
    another: Sweep,
    others: dict[tuple[str, int], Candidate],
) -> bool:
    """Whether they are one sweep, of which either may have got further."""
    ignored = dict.fromkeys(("name", "report", "log"))
    if one.spec | ignored != another.spec | ignored or one.studies != another.studies:
        return False
    drew_alike = all(samples[key].runs == others[key].runs for key in samples.keys() & others)
    few, many = sorted((_wanted(one), _wanted(another)), key=len)
    return drew_alike and few <= many


def _wanted(sweep: Sweep) -> set[tuple[str | None, ...]]:
    """Its runs and their measurements, whose ids tell other data and other code apart."""
    return {
        (run_id, *(each.id for each in cell.measurements))
        for cell in sweep.cells
        for run_id in cell.runs.values()
    }


def _reach(sweep: Sweep) -> tuple[int, bool, bool]:
    return len(_wanted(sweep)), sweep.searched, not sweep.growing


def _sample_reach(cell: Candidate) -> tuple[int, bool]:
    return max(cell.sample.scores, default=0), cell.sample.state not in ("running", "failed")


def _merge_run(incoming: RunFolder, present: RunFolder, merged: Merged) -> None:
    """Weights decide, and only those that were opened. A record may be stale, or the only trace."""
    with try_lock(present.lock) as held:
        if not held:
            merged.left_out.append(f"{present.path} is being trained. Merge again afterwards.")
            return
        try:
            own, its = _Copy.of(present, []), _Copy.of(incoming, merged.left_out)
        except (CheckpointError, UserError) as error:
            merged.left_out.append(str(error))
            return
        if its.record is None:
            return
        same = own.record is not None and own.is_like(its)
        if further := its.is_better_than(own):
            if not same:
                present.set_results_aside()
            if its.content is not None:
                with replacing(present.checkpoint) as file:
                    file.write(its.content)
        if further or same:
            if footprint := incoming.footprint():
                known = present.footprint() or footprint
                present.save_footprint(known.having_read(footprint.inputs))
            finished = its.record.state != "partial"  # Else they came after it was read.
            _add_missing(incoming.path, present.path, *RESULTS * finished, "epochs/*.pt", "log.txt")
            record = own.record if own.record and not further else its.record
            if present.record(quiet=True) != record:
                present.save_record(record)
                present.clear_attempt()
        elif own.record and own.record.epochs_done == its.record.epochs_done:
            merged.other_weights += 1  # Its results are of other weights, so they cannot be added.
        elif own.record and own.record.epochs_done < its.record.epochs_done:
            merged.left_out.append(f"{incoming.path} is further on, but has no weights.")
        merged.runs[KNOWN if not further else FURTHER if own.record else NEW] += 1


class _Copy(NamedTuple):
    """One store's copy of a run. Where it has sound weights, the record is theirs."""

    record: RunRecord | None
    content: bytes | None = None

    @classmethod
    def of(cls, run: RunFolder, damage: list[str]) -> "_Copy":
        try:
            checkpoint = Checkpoint.from_bytes(
                content := run.checkpoint.read_bytes(), run.checkpoint
            )
        except (FileNotFoundError, DamagedError) as error:
            damage += [str(error)] * isinstance(error, DamagedError)
            return cls(run.record())
        return cls(run.record() if checkpoint.imported else record_of(checkpoint), content)

    def is_like(self, other: "_Copy") -> bool:
        assert self.record is not None
        assert other.record is not None
        ids = {self.record.weights_id, other.record.weights_id} - {None}
        return len(ids) < 2 and timeless(self.record.history) == timeless(other.record.history)

    def is_better_than(self, other: "_Copy") -> bool:
        """Weights never give way to a mere record, nor a finished run's results to a part."""
        if self.record is None or other.record is None:
            return other.record is None and (self.content is not None or other.content is None)
        own, its = self.record.epochs_done, other.record.epochs_done
        if other.content is not None:
            return self.content is not None and own > its
        if other.record.state == "partial":
            return self.content is not None or self.record.state != "partial"
        return self.content is not None and self.is_like(other)


def _add_missing(source: Path, target: Path, *patterns: str) -> None:
    files = _files(source, *patterns)
    _copy([f for f in files if not (target / f.relative_to(source)).exists()], source, target)


def _files(folder: Path, *patterns: str) -> list[Path]:
    return [file for pattern in patterns for file in sorted(folder.glob(pattern)) if file.is_file()]


def _copy(files: Iterable[Path], source: Path, target: Path) -> None:
    for file in files:
        with file.open("rb") as read, replacing(target / file.relative_to(source)) as written:
            shutil.copyfileobj(read, written)
