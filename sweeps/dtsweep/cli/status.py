"""`dtsweep status`: all sweeps in brief, or each trial of one."""

from typing import Any

from dtsweep.cli.plan import trial_facts
from dtsweep.store.status import Trial, is_finished, tally, trials_of
from dtsweep.store.store import Store
from dtsweep.terminal import out, print_json, print_table, short


def show_status(store: Store, name: str | None, *, as_json: bool) -> None:
    sweeps = [store.sweep(each) for each in ([name] if name else store.sweep_names())]
    states = [(sweep, trials_of(sweep.cells, store)) for sweep in sweeps]
    if as_json:
        facts = [
            {
                "name": sweep.name,
                "finished": is_finished(sweep, trials),
                "trials": [_facts(trial, store) for trial in trials],
            }
            for sweep, trials in states
        ]
        print_json(facts[0] if name else {"sweeps": facts})
        return

    if not sweeps:
        out.print(f"There are no sweeps in {short(store.root)}.")
    elif name:
        trials = states[0][1]
        print_table(["Trial", "State", ">Epochs", "Node", "Run"], map(_row, trials))
        out.print(f"\n{name}: {tally(trials)}", style="bold")
    else:
        print_table(
            ["Sweep", "Finished", "Trials"],
            ([s.name, "yes" if is_finished(s, t) else "no", tally(t)] for s, t in states),
        )
    for sweep, trials in states:
        for trial in trials:
            if trial.failure and trial.run_id:
                out.print(
                    f"\n{sweep.name}: {trial.label} failed. {trial.failure.error}", style="red"
                )
                out.print(f"Log: {short(store.run(trial.run_id).log)}")


def _facts(trial: Trial, store: Store) -> dict[str, Any]:
    return trial_facts(trial) | {
        "node": trial.node,
        "error": trial.failure and trial.failure.error,
        "log": str(store.run(trial.run_id).log) if trial.run_id and trial.state != "new" else None,
    }


def _row(trial: Trial) -> list[object]:
    state = (
        f"{trial.state}, untested" if trial.state == "complete" and not trial.done else trial.state
    )
    epochs = f"{trial.epochs_done} of {trial.cell.settings.epochs}"
    return [trial.label, state, epochs, trial.node, trial.run_id]
