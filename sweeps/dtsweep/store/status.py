"""Reading the state of each of a sweep's trials from the store."""

from collections import Counter
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

from dtsweep.store.locks import is_locked
from dtsweep.store.measurements import EvaluationResult, Measurement, ProbeResult
from dtsweep.store.run_records import Failure, RunRecord, Segment
from dtsweep.store.store import RunFolder, Store
from dtsweep.store.sweep_records import Candidate, Cell, Sweep
from dtsweep.text.words import counted

State = Literal["new", "partial", "running", "complete", "diverged", "pruned", "failed"]
FINAL_STATES: tuple[State, ...] = ("complete", "diverged", "pruned")


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A sweep's use of a run."""

    cell: Cell
    seed: int
    run_id: str | None
    state: State
    record: RunRecord | None
    failure: Failure | None
    measured: dict[str, EvaluationResult]
    """The result of each test, by the test's name in this sweep."""
    probed: dict[str, ProbeResult]
    lost_weights: bool = False
    """Whether the run's checkpoint is missing or truncated. Its results are still valid."""
    missing_epochs: tuple[int, ...] = ()
    """The epochs in `keep_epochs` whose weights a complete run lacks."""

    @property
    def known_seed(self) -> int | None:
        return None if self.cell.imported else self.seed

    @property
    def label(self) -> str:
        origin = self.record and self.record.origin
        return f"{self.cell.label}, {origin.name if origin else f'seed {self.seed}'}"

    @property
    def epochs_done(self) -> int:
        """The epochs trained, or 0 if work remains and lost weights force a new start."""
        if self.record is None or (self.lost_weights and not self.done):
            return 0
        return self.record.epochs_done

    @property
    def node(self) -> str | None:
        if self.failure:
            return self.failure.node
        return self.segment.node if self.segment else None

    @property
    def segment(self) -> Segment | None:
        return self.record.segments[-1] if self.record and self.record.segments else None

    @property
    def unmeasured(self) -> list[Measurement]:
        """The tests and probes still to do. A run that diverged or was pruned gets none."""
        if self.state in ("diverged", "pruned"):
            return []
        return _missing(self.cell, self.measured, self.probed)

    @property
    def done(self) -> bool:
        return self.state in FINAL_STATES and not (self.unmeasured or self.missing_epochs)


def trials_of(cells: Iterable[Cell], store: Store) -> list[Trial]:
    return [_trial(cell, seed, store) for cell in cells for seed in cell.runs]


def count_states(trials: Iterable[Trial]) -> str:
    """Count the trials by state, as in "11 complete, 1 diverged"."""
    counts = Counter(trial.state for trial in trials)
    return ", ".join(f"{counts[s]:,} {s}" for s in get_args(State) if counts[s]) or "none yet"


def lost_weights_note(trials: Iterable[Trial]) -> str:
    """Return a sentence about the finished runs whose weights are gone, or "" if there are none."""
    count = len({t.run_id for t in trials if t.lost_weights and t.state == "complete" and t.done})
    advice = "Their results stand. A new test trains them again, once any damaged file is deleted."
    return f"The weights of {counted(count, 'run')} are gone or damaged. {advice}" if count else ""


def is_finished(sweep: Sweep, trials: list[Trial]) -> bool:
    """Return whether running the sweep again would find nothing to do."""
    searching = bool(sweep.studies) and not sweep.searched
    return not (searching or sweep.growing) and all(trial.done for trial in trials)


def has_ended(sweep: Sweep, trials: list[Trial], store: Store) -> bool:
    """Return whether the sweep is finished apart from failed trials, and no driver is running."""
    others = [trial for trial in trials if trial.state != "failed"]
    return is_finished(sweep, others) and not is_locked(store.sweep_folder(sweep.name) / "lock")


def _trial(cell: Cell, seed: int, store: Store) -> Trial:
    run_id = cell.runs[seed]
    folder = store.run(run_id) if run_id else None
    if folder and not folder.path.exists():
        folder = None
    record = folder.record() if folder else None
    measured, probed, missing_epochs = {}, {}, []
    if folder and record and record.state == "complete":
        missing_epochs = [
            epoch for epoch in cell.keep_epochs if not folder.epoch_checkpoint(epoch).exists()
        ]
        measured = {t.name: result for t in cell.evaluations if (result := folder.measured(t.id))}
        probed = {p.name: readings for p in cell.probes if (readings := folder.probed(p.id))}
    all_measured = not (_missing(cell, measured, probed) or missing_epochs)
    state, failure = _state(cell, folder, record, all_measured)
    return Trial(
        cell=cell,
        seed=seed,
        run_id=run_id,
        state=state,
        record=record,
        failure=failure,
        measured=measured,
        probed=probed,
        missing_epochs=tuple(missing_epochs),
        lost_weights=bool(folder and record and not record.origin and not folder.has_weights),
    )


def _missing(cell: Cell, measured: Container[str], probed: Container[str]) -> list[Measurement]:
    return [
        *(test for test in cell.evaluations if test.name not in measured and not test.recorded),
        *(probe for probe in cell.probes if probe.name not in probed),
    ]


def _state(
    cell: Cell, folder: RunFolder | None, record: RunRecord | None, all_measured: bool
) -> tuple[State, Failure | None]:
    if record and record.state == "diverged":
        return "diverged", None
    if isinstance(cell, Candidate) and cell.sample.state in ("pruned", "diverged"):
        return "pruned", None  # Pruning belongs to the trial: another sweep may finish the run.
    if record and record.state == "complete" and all_measured:
        return "complete", None
    if folder is None:
        return "new", None
    if is_locked(folder.lock):
        return "running", None
    if failure := folder.failure():
        return "failed", failure
    if record:
        return record.state, None
    return "partial" if folder.checkpoint.exists() else "new", None
