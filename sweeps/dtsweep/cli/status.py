"""`dtsweep status`: all sweeps in brief, or each trial of one."""

import time
from statistics import fmean
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.text import Text

from dtsweep.store.records import Sweep
from dtsweep.store.status import Trial, count_states, has_ended, is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out, print_json, print_table, short, table_of
from dtsweep.text.words import counted, duration, percent

HEADINGS = ["Trial", "State", ">Epochs", ">Loss", ">Validation", ">Time left", "Node", "Run"]
WATCH_SECONDS = 2
RECENT_EPOCHS = 10


def show_status(store: Store, name: str | None, *, as_json: bool) -> None:
    sweeps = [store.sweep(each) for each in ([name] if name else store.sweep_names())]
    states = [(sweep, trials_of(sweep.cells, store)) for sweep in sweeps]
    if as_json:
        facts = [
            {
                "name": sweep.name,
                "finished": is_finished(sweep, trials),
                "samples_to_come": _samples_to_come(sweep),
                "trials": [_facts(trial, store) for trial in trials],
            }
            for sweep, trials in states
        ]
        print_json(facts[0] if name else {"sweeps": facts})
        return

    if not sweeps:
        out.print(f"There are no sweeps in {short(store.root)}.")
    elif name:
        out.print(_view(*states[0]), soft_wrap=False)
    else:
        print_table(
            ["Sweep", "Finished", "Trials"],
            ([s.name, "yes" if is_finished(s, t) else "no", count_states(t)] for s, t in states),
        )
    for sweep, trials in states:
        for trial in trials:
            if trial.failure and trial.run_id:
                out.print(
                    f"\n{sweep.name}: {trial.label} failed. {trial.failure.error}", style="red"
                )
                out.print(f"Log: {short(store.run(trial.run_id).log)}")


def watch_status(store: Store, name: str | None) -> None:
    """Until the sweep has ended. A terminal is redrawn, and a file gets each new state."""
    if name is None:
        raise UserError("--watch needs the name of a sweep. `dtsweep status` lists them.")
    shown = None
    with Live(console=out, auto_refresh=False, transient=True) as live:
        while True:
            sweep = store.sweep(name)
            if has_ended(sweep, trials := trials_of(sweep.cells, store), store):
                break
            if out.is_terminal:
                live.update(_view(sweep, trials, max(3, out.height - 7)), refresh=True)
            elif (rows := list(map(_row, trials))) != shown:
                out.print(_view(sweep, trials), soft_wrap=False)
                shown = rows
            time.sleep(WATCH_SECONDS)
    show_status(store, name, as_json=False)


def _view(sweep: Sweep, trials: list[Trial], room: int | None = None) -> Group:
    """Where there is not room for every trial, those at work come first."""
    shown = trials
    if room and len(trials) > room:
        shown = sorted(trials, key=lambda trial: (trial.state != "running", trial.done))[:room]
    summary = f"\n{sweep.name}: {count_states(trials)}"
    if to_come := _samples_to_come(sweep):
        summary += f", and {counted(to_come, 'sample')} still to come"
    summary += f" ({len(shown)} are listed)" * (len(shown) < len(trials))
    return Group(table_of(HEADINGS, map(_row, shown)), Text(summary, "bold"))


def _samples_to_come(sweep: Sweep) -> int:
    drawn = sum(cell.sample.is_own for cell in sweep.candidates)
    return 0 if sweep.searched else max(0, sum(sweep.studies.values()) - drawn)


def _progress(trial: Trial) -> dict[str, float | None]:
    """Its last saved epoch's figures, and the time that its training needs at its recent pace."""
    history = trial.record.history if trial.record else ()
    left = None
    if history and trial.state in ("running", "partial"):
        pace = fmean(epoch.seconds for epoch in history[-RECENT_EPOCHS:])
        left = pace * (trial.cell.settings.epochs - len(history))
    loss, accuracy = (history[-1].loss, history[-1].val_accuracy) if history else (None, None)
    return {"loss": loss, "val_accuracy": accuracy, "seconds_left": left}


def _facts(trial: Trial, store: Store) -> dict[str, Any]:
    return trial_facts(trial) | {
        **_progress(trial),
        "node": trial.node,
        "lost_weights": trial.lost_weights,
        "error": trial.failure and trial.failure.error,
        "log": str(store.run(trial.run_id).log) if trial.run_id and trial.state != "new" else None,
    }


def _row(trial: Trial) -> list[object]:
    state = (
        f"{trial.state}, untested" if trial.state == "complete" and not trial.done else trial.state
    )
    state += ", weights gone" * trial.lost_weights
    epochs = f"{trial.epochs_done} of {trial.cell.settings.epochs}"
    loss, accuracy, left = _progress(trial).values()
    return [
        *(trial.label, state, epochs),
        None if loss is None else f"{loss:.3g}",
        None if accuracy is None else percent(accuracy),
        duration(left) if left else "testing" * (trial.state == "running" and left == 0),
        *(trial.node, trial.run_id),
    ]


def trial_facts(trial: Trial) -> dict[str, Any]:
    return {
        "run_id": trial.run_id,
        "arm": trial.cell.arm,
        "settings": trial.cell.settings_at(trial.seed).flat() | {"seed": trial.known_seed},
        "parameters": trial.cell.net.parameters,
        "state": trial.state,
        "epochs_done": trial.epochs_done,
        "evaluations_to_do": [evaluation.name for evaluation in trial.unmeasured],
    }
