"""`dtsweep clean`: listing and deleting the runs that no sweep refers to."""

from contextlib import nullcontext

from dtsweep.store.drop_optimizer import drop_optimizer, runs_with_optimizers
from dtsweep.store.folders import Folders
from dtsweep.store.locks import try_lock
from dtsweep.store.orphans import Orphan, orphans
from dtsweep.store.store import Store
from dtsweep.text.terminal import out, print_table, short_path
from dtsweep.text.words import byte_size, counted


def clean_store(folders: Folders, *, earlier: bool, optimizers: bool, delete: bool) -> None:
    store = Store(folders.results)
    if not store.exists:
        out.print(f"There is no store in {short_path(store.root)}, so there is nothing to clean.")
        return
    with try_lock(store.lock) if delete else nullcontext(True) as may_proceed:
        if not may_proceed:
            out.print("Deleted 0 runs: a sweep is running, and may reuse any. Try again after it.")
        elif optimizers:
            _clean_optimizers(store, delete=delete)
        else:
            _clean_runs(store, earlier=earlier, delete=delete)


def _clean_runs(store: Store, *, earlier: bool, delete: bool) -> None:
    unused = orphans(store, earlier=earlier)
    if unused:
        print_table(["Run", "Problem", "Model", ">Epochs", ">Size"], map(_row, unused))
    if delete:
        out.print(f"Deleted {_total([run for run in unused if run.delete()])}.")
    elif unused:
        out.print(f"No sweep refers to {_total(unused)}. To delete them, add --delete.")
    else:
        out.print("A sweep refers to every run.")
    if not earlier:
        listed = {run.folder.path for run in unused}
        if more := [run for run in orphans(store, earlier=True) if run.folder.path not in listed]:
            out.print(f"Only earlier versions of sweeps refer to {_total(more)}. See --earlier.")
    if count := len(runs_with_optimizers(store)):
        kept = f"Optimizers' states are kept for {counted(count, 'finished run')}"
        out.print(f"{kept}, to train longer from. See --optimizers.")


def _clean_optimizers(store: Store, *, delete: bool) -> None:
    from dtcore.checkpoint.format import CheckpointError  # Only this option needs torch.

    freed = []
    for run in runs_with_optimizers(store):
        try:
            freed.append(drop_optimizer(run, really=delete))
        except CheckpointError as error:
            out.print(str(error), style="yellow")
    states = (
        f"the optimizers' states of {counted(len(freed), 'finished run')} ({byte_size(sum(freed))})"
    )
    if delete:
        out.print(f"Dropped {states}. Their weights and results stay.")
    else:
        out.print(f"To drop {states}, add --delete. Longer runs then train from the start.")


def _row(run: Orphan) -> list[object]:
    name, record = run.folder.path.name, run.record
    if record is None:
        return [name, None, None, None, byte_size(run.size)]
    settings = record.settings
    return [name, settings.problem, settings.model, record.epochs_done, byte_size(run.size)]


def _total(runs: list[Orphan]) -> str:
    return f"{counted(len(runs), 'run')} ({byte_size(sum(run.size for run in runs))})"
