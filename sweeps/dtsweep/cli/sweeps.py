"""`dtsweep sweeps` and `dtsweep remove`: listing the stored sweeps, and forgetting one."""

from collections import Counter
from contextlib import nullcontext, suppress
from typing import Any

from dtsweep.search.best_spec import save_best_spec
from dtsweep.store.folders import Folders
from dtsweep.store.locks import is_locked, try_lock
from dtsweep.store.orphans import orphans, size_of
from dtsweep.store.remove import remove_version
from dtsweep.store.status import count_states, is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_json, print_table, short_path
from dtsweep.text.words import byte_size, counted

HEADINGS = ["Sweep", "State", "Trials", ">Size", ">Not shared", "Earlier versions"]


def show_sweeps(folders: Folders, *, as_json: bool) -> None:
    store = Store(folders.results)
    runs_of = {name: _run_ids(name, store) for name in store.sweep_names()}
    uses = Counter(run for runs in runs_of.values() for run in runs)
    sizes = {run: size_of(store.run(run).path) for run in uses}
    summaries = [
        {
            "name": name,
            **_state_and_trials(name, store),
            "bytes": sum(sizes[run] for run in runs),
            "own_bytes": sum(sizes[run] for run in runs if uses[run] == 1),
            "earlier": [f"{name}~{back}" for back in range(1, len(store.version_files(name)))],
        }
        for name, runs in runs_of.items()
    ]
    if as_json:
        print_json({"sweeps": summaries})
    elif summaries:
        print_table(HEADINGS, map(_row, summaries))
    else:
        out.print(f"There are no sweeps in {short_path(store.root)}.")


def _row(summary: dict[str, Any]) -> list[str]:
    name, state, trials, total, unshared, earlier = summary.values()
    versions = " to ".join(dict.fromkeys(earlier[:1] + earlier[-1:]))
    return [name, state, trials, byte_size(total), byte_size(unshared), versions]


def _run_ids(name: str, store: Store) -> set[str]:
    try:
        return store.run_ids_in_use(earlier=True, by=name)
    except UserError:  # A damaged sweep can still be listed, and removed.
        return set()


def _state_and_trials(name: str, store: Store) -> dict[str, str]:
    try:
        sweep = store.sweep(name)
    except UserError:
        return {"state": "damaged", "trials": ""}
    trials = trials_of(sweep.cells, store)
    if is_locked(store.sweep_folder(name) / "lock"):
        state = "running"
    elif is_finished(sweep, trials):
        state = "finished"
    else:
        state = "failed" if any(trial.state == "failed" for trial in trials) else "unfinished"
    return {"state": state, "trials": count_states(trials)}


def remove_sweep(name: str, folders: Folders, *, delete: bool) -> None:
    """With `delete`, also delete the runs that this orphans, but none that were orphans before."""
    store = Store(folders.results)
    store.sweep_file(name)  # This refuses a name that no sweep has.
    with try_lock(store.lock) if delete else nullcontext(True) as may_proceed:
        if not may_proceed:
            raise UserError("A sweep is running, and may reuse any run. Try again after it.")
        spared = {run.folder.path for run in orphans(store, earlier=False)} if delete else set()
        with try_lock(store.sweep_folder(name) / "lock") as locked:
            if not locked:
                raise UserError(f'The sweep "{name}" is running. Stop it first.')
            versions_remain = remove_version(name, store)
        out.print(f'Removed the sweep "{name}". Any report of it stays.')
        if versions_remain and "~" not in name:
            out.print(f'Its earlier versions stay, and "{name}~1" is now "{name}".')
            with suppress(UserError):  # That version may be damaged.
                save_best_spec(store.sweep(name), store)
        if delete:
            freed = (run for run in orphans(store, earlier=False) if run.folder.path not in spared)
            sizes = [run.size for run in freed if run.delete()]
            runs = counted(len(sizes), "run")
            out.print(f"Deleted {runs} ({byte_size(sum(sizes))}) that only it had.")
        else:
            out.print(f"Its runs stay too, until `dtsweep clean --delete{folders.flags()}`.")
