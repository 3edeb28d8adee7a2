"""Making a run's record from its checkpoint, and checking that they agree. This loads torch."""

from dataclasses import replace

from dtcore.checkpoint import Checkpoint
from dtcore.checkpoint.format import CheckpointError
from dtcore.results.records import Epoch
from dtsweep.store.run_records import RunRecord, Segment
from dtsweep.store.store import RunFolder


def record_of(checkpoint: Checkpoint) -> RunRecord:
    finished = checkpoint.finished
    return RunRecord(
        settings=checkpoint.settings,
        state="diverged" if checkpoint.diverged else "complete" if finished else "partial",
        history=checkpoint.history,
        train_accuracy=checkpoint.train_accuracy,
        segments=tuple(Segment(**segment) for segment in checkpoint.provenance),
        can_go_on=finished and bool(checkpoint.optimizer),
        weights_id=checkpoint.weights_id,
    )


def describes(record: RunRecord, checkpoint: Checkpoint) -> bool:
    same_history = without_times(record.history) == without_times(checkpoint.history)
    return same_history and record.weights_id in (None, checkpoint.weights_id)


def without_times(history: tuple[Epoch, ...]) -> list[Epoch]:
    return [replace(epoch, seconds=0) for epoch in history]


def why_unusable(run: RunFolder, record: RunRecord) -> str | None:
    """Return a clause that says why other work cannot use this run's weights, or None if it can."""
    try:
        fits = describes(record, Checkpoint.load(run.checkpoint))
    except FileNotFoundError:
        return "it has no weights"
    except CheckpointError as error:
        return str(error).rstrip(".")
    return None if fits else "its weights are not those that its record describes"
