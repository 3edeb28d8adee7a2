"""Dropping the optimizers' states that finished runs keep in order to be trained longer."""

from dataclasses import replace

from dtsweep.store.locks import try_lock
from dtsweep.store.store import RunFolder, Store


def with_optimizers(store: Store) -> list[RunFolder]:
    """A linked run is another store's to change."""
    own = (run for run in store.runs() if not run.path.is_symlink() and run.checkpoint.exists())
    return [run for run in own if (record := run.record()) and record.can_go_on]


def drop_optimizer(run: RunFolder, *, really: bool) -> int:
    """The bytes that it saves. It raises `CheckpointError` for a damaged run."""
    from dtcore.checkpoint import Checkpoint  # These load torch.
    from dtsweep.store.weights import describes

    with try_lock(run.lock) as held:
        if not held or (record := run.record()) is None:
            return 0
        if not describes(record, checkpoint := Checkpoint.load(run.checkpoint)):
            return 0  # It may be unfinished, and need its optimizer to go on.
        slim = replace(checkpoint, optimizer={})
        saved = run.checkpoint.stat().st_size - len(slim.as_bytes())
        if really:
            slim.save(run.checkpoint)
            run.save_record(replace(record, can_go_on=False))
        return saved
