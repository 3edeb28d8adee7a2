"""Deleting the optimizer state that a finished run stores so that it can be trained longer."""

from dataclasses import replace

from dtsweep.store.locks import try_lock
from dtsweep.store.store import RunFolder, Store


def runs_with_optimizers(store: Store) -> list[RunFolder]:
    """List the runs that have such a state. A linked run is skipped: it is another store's."""
    runs = (run for run in store.runs() if not run.path.is_symlink() and run.checkpoint.exists())
    return [run for run in runs if (record := run.record()) and record.can_go_on]


def drop_optimizer(run: RunFolder, *, really: bool) -> int:
    """Return the bytes that dropping the state saves. Raise `CheckpointError` for a damaged run."""
    from dtcore.checkpoint import Checkpoint  # These load torch.
    from dtsweep.store.weights import describes

    with try_lock(run.lock) as held:
        if not held or (record := run.record()) is None:
            return 0
        checkpoint = Checkpoint.load(run.checkpoint)
        if not describes(record, checkpoint):
            return 0  # The checkpoint may be unfinished, and need its optimizer to resume.
        slim = replace(checkpoint, optimizer={})
        saved = run.checkpoint.stat().st_size - len(slim.as_bytes())
        if really:
            slim.save(run.checkpoint)
            run.save_record(replace(record, can_go_on=False))
        return saved
