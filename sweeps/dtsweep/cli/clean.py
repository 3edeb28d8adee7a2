"""`dtsweep clean`: the runs that no sweep refers to."""

from contextlib import nullcontext

from dtsweep.store.locks import try_lock
from dtsweep.store.orphans import Orphan, orphans
from dtsweep.store.store import Store
from dtsweep.terminal import out, print_table, short
from dtsweep.words import counted, size


def clean_store(store: Store, *, earlier: bool, delete: bool) -> None:
    if not store.exists:
        out.print(f"There is no store in {short(store.root)}, so there is nothing to clean.")
        return
    with try_lock(store.lock) if delete else nullcontext(True) as alone:
        if alone:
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


def _row(orphan: Orphan) -> list[object]:
    record = orphan.record
    facts = (*record.settings.classes, record.epochs_done) if record else (None, None, None)
    return [orphan.folder.path.name, *facts, size(orphan.size)]


def _total(chosen: list[Orphan]) -> str:
    return f"{counted(len(chosen), 'run')} ({size(sum(each.size for each in chosen))})"
