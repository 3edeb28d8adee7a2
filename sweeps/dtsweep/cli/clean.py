"""`dtsweep clean`: the runs that no sweep refers to."""

from contextlib import nullcontext

from dtsweep.store.drop_optimizer import drop_optimizer, with_optimizers
from dtsweep.store.locks import try_lock
from dtsweep.store.orphans import Orphan, orphans
from dtsweep.store.store import Store
from dtsweep.text.terminal import out, print_table, short
from dtsweep.text.words import counted, size


def clean_store(store: Store, *, earlier: bool, optimizers: bool, delete: bool) -> None:
    if not store.exists:
        out.print(f"There is no store in {short(store.root)}, so there is nothing to clean.")
        return
    with try_lock(store.lock) if delete else nullcontext(True) as alone:
        if alone and optimizers:
            _slim(store, delete=delete)
        elif alone:
            _clean(store, earlier=earlier, delete=delete)
        else:
            out.print("Deleted 0 runs: a sweep is running, and may reuse any. Try again after it.")


def _clean(store: Store, *, earlier: bool, delete: bool) -> None:
    found = orphans(store, earlier=earlier)
    if found:
        print_table(["Run", "Problem", "Model", ">Epochs", ">Size"], map(_row, found))
    if delete:
        out.print(f"Deleted {_total([each for each in found if each.delete()])}.")
    elif found:
        out.print(f"No sweep refers to {_total(found)}. To delete them, add --delete.")
    else:
        out.print("A sweep refers to every run.")
    if not earlier:
        listed = {each.folder.path for each in found}
        if more := [o for o in orphans(store, earlier=True) if o.folder.path not in listed]:
            out.print(f"Only earlier versions of sweeps refer to {_total(more)}. See --earlier.")
    if count := len(with_optimizers(store)):
        kept = f"Optimizers' states are kept for {counted(count, 'finished run')}"
        out.print(f"{kept}, to train longer from. See --optimizers.")


def _slim(store: Store, *, delete: bool) -> None:
    from dtcore.checkpoint.format import CheckpointError  # It loads torch.

    saved = []
    for run in with_optimizers(store):
        try:
            saved.append(drop_optimizer(run, really=delete))
        except CheckpointError as error:
            out.print(str(error), style="yellow")
    states = f"the optimizers' states of {counted(len(saved), 'finished run')} ({size(sum(saved))})"
    if delete:
        out.print(f"Dropped {states}. Their weights and results stay.")
    else:
        out.print(f"To drop {states}, add --delete. Longer runs then train from the start.")


def _row(orphan: Orphan) -> list[object]:
    record = orphan.record
    facts = (
        (record.settings.problem, record.settings.model, record.epochs_done)
        if record
        else (None, None, None)
    )
    return [orphan.folder.path.name, *facts, size(orphan.size)]


def _total(chosen: list[Orphan]) -> str:
    return f"{counted(len(chosen), 'run')} ({size(sum(each.size for each in chosen))})"
