"""`dtsweep sweeps` and `dtsweep remove`."""

from collections import Counter
from contextlib import nullcontext, suppress
from functools import cache
from typing import Any

from dtsweep.search.winners import save_winners
from dtsweep.store.locks import is_locked, try_lock
from dtsweep.store.orphans import orphans, size_of
from dtsweep.store.remove import remove_version
from dtsweep.store.status import count_states, is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_json, print_table, short
from dtsweep.text.words import counted, size

HEADINGS = ["Sweep", "State", "Trials", ">Size", ">Only its own", "Earlier versions"]


def show_sweeps(store: Store, *, as_json: bool) -> None:
    runs = {name: _runs_of(name, store) for name in store.sweep_names()}
    uses = Counter(run for own in runs.values() for run in own)
    weight = cache(lambda run: size_of(store.run(run).path))
    facts = [
        {
            "name": name,
            **_standing(name, store),
            "bytes": sum(map(weight, own)),
            "own_bytes": sum(weight(run) for run in own if uses[run] == 1),
            "earlier": [f"{name}~{back}" for back in range(1, len(store.version_files(name)))],
        }
        for name, own in runs.items()
    ]
    if as_json:
        print_json({"sweeps": facts})
    elif facts:
        print_table(HEADINGS, map(_row, facts))
    else:
        out.print(f"There are no sweeps in {short(store.root)}.")


def _row(facts: dict[str, Any]) -> list[str]:
    name, state, trials, whole, own, earlier = facts.values()
    versions = " to ".join(dict.fromkeys(earlier[:1] + earlier[-1:]))
    return [name, state, trials, size(whole), size(own), versions]


def _runs_of(name: str, store: Store) -> set[str]:
    try:
        return store.referred_to(earlier=True, by=name)
    except UserError:  # It can still be listed, and removed.
        return set()


def _standing(name: str, store: Store) -> dict[str, str]:
    try:
        sweep = store.sweep(name)
    except UserError:
        return {"state": "damaged", "trials": ""}
    trials = trials_of(sweep.cells, store)
    states = {
        "running": is_locked(store.sweep_folder(name) / "lock"),
        "finished": is_finished(sweep, trials),
        "failed": any(trial.state == "failed" for trial in trials),
        "unfinished": True,
    }
    return {"state": next(filter(states.get, states)), "trials": count_states(trials)}


def remove_sweep(name: str, store: Store, flags: str, *, delete: bool) -> None:
    """With `delete`, only runs that this leaves without a sweep go, and none that already were."""
    folder, plain = store.sweep_folder(name), name.partition("~")[0]
    store.sweep_file(name)  # It refuses a name that is no sweep's.
    with try_lock(store.lock) if delete else nullcontext(True) as alone:
        if not alone:
            raise UserError("A sweep is running, and may reuse any run. Try again after it.")
        before = {each.folder.path for each in orphans(store, earlier=False)} if delete else set()
        with try_lock(folder / "lock") as held:
            if not held:
                raise UserError(f'The sweep "{name}" is running. Stop it first.')
            others_remain = remove_version(name, store)
        out.print(f'Removed the sweep "{name}". Any report of it stays.')
        if others_remain and name == plain:
            out.print(f'Its earlier versions stay, and "{plain}~1" is now "{plain}".')
            with suppress(UserError):  # It may be damaged.
                save_winners(store.sweep(plain), store)
        if delete:
            freed = (o for o in orphans(store, earlier=False) if o.folder.path not in before)
            sizes = [each.size for each in freed if each.delete()]
            out.print(
                f"Deleted {counted(len(sizes), 'run')} ({size(sum(sizes))}) that only it had."
            )
        else:
            out.print(f"Its runs stay too, until `dtsweep clean --delete{flags}`.")
