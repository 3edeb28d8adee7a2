"""`dtsweep status`: all sweeps in brief, or each trial of one."""

import time
from statistics import fmean
from typing import Any

from rich.console import Group
from rich.live import Live
from rich.text import Text

from dtsweep.store.folders import Folders
from dtsweep.store.status import Trial, count_states, has_ended, is_finished, trials_of
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Sweep
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import make_table, out, print_json, print_table, short_path
from dtsweep.text.words import counted, duration, percent

HEADINGS = ["Trial", "State", ">Epochs", ">Loss", ">Validation", ">Time left", "Node", "Run"]
WATCH_SECONDS = 2
RECENT_EPOCHS = 10


def show_status(name: str | None, folders: Folders, *, as_json: bool, watch: bool) -> None:
    store = Store(folders.results)
    if watch:
        _watch(name, store)
    records = map(store.sweep, [name] if name else store.sweep_names())
    sweeps = [(sweep, trials_of(sweep.cells, store)) for sweep in records]
    if as_json:
        summaries = [_sweep_json(sweep, trials, store) for sweep, trials in sweeps]
        print_json(summaries[0] if name else {"sweeps": summaries})
        return

    if not sweeps:
        out.print(f"There are no sweeps in {short_path(store.root)}.")
    elif name:
        out.print(_trials_table(*sweeps[0]), soft_wrap=False)
    else:
        rows = (
            [sweep.name, "yes" if is_finished(sweep, trials) else "no", count_states(trials)]
            for sweep, trials in sweeps
        )
        print_table(["Sweep", "Finished", "Trials"], rows)
    for sweep, trials in sweeps:
        for trial in trials:
            if trial.failure and trial.run_id:
                failure = f"{trial.label} failed. {trial.failure.error}"
                out.print(f"\n{sweep.name}: {failure}", style="red")
                out.print(f"Log: {short_path(store.run(trial.run_id).log)}")


def _watch(name: str | None, store: Store) -> None:
    """Show the sweep until it ends. A terminal is redrawn, and a file gets each new state."""
    if name is None:
        raise UserError("--watch needs the name of a sweep. `dtsweep status` lists them.")
    printed_rows = None
    with Live(console=out, auto_refresh=False, transient=True) as live:
        while True:
            sweep = store.sweep(name)
            trials = trials_of(sweep.cells, store)
            if has_ended(sweep, trials, store):
                return
            if out.is_terminal:
                live.update(_trials_table(sweep, trials, max(3, out.height - 7)), refresh=True)
            elif (rows := list(map(_row, trials))) != printed_rows:
                out.print(_trials_table(sweep, trials), soft_wrap=False)
                printed_rows = rows
            time.sleep(WATCH_SECONDS)


def _trials_table(sweep: Sweep, trials: list[Trial], max_rows: int | None = None) -> Group:
    """Return the table and its summary. If not all trials fit, the running ones come first."""
    summary = f"\n{sweep.name}: {count_states(trials)}"
    if to_come := _samples_to_come(sweep):
        summary += f", and {counted(to_come, 'sample')} still to come"
    if max_rows and len(trials) > max_rows:
        trials = sorted(trials, key=lambda trial: (trial.state != "running", trial.done))[:max_rows]
        summary += f" ({max_rows} are listed)"
    return Group(make_table(HEADINGS, map(_row, trials)), Text(summary, "bold"))


def _row(trial: Trial) -> list[object]:
    state: str = trial.state
    if trial.state == "complete" and not trial.done:
        state += ", untested"
    if trial.lost_weights:
        state += ", weights gone"
    loss, accuracy, seconds_left = _progress(trial).values()
    is_testing = trial.state == "running" and seconds_left == 0
    return [
        trial.label,
        state,
        f"{trial.epochs_done} of {trial.cell.settings.epochs}",
        None if loss is None else f"{loss:.3g}",
        None if accuracy is None else percent(accuracy),
        duration(seconds_left) if seconds_left else "testing" if is_testing else None,
        trial.node,
        trial.run_id,
    ]


def _samples_to_come(sweep: Sweep) -> int:
    drawn = sum(cell.sample.drawn_here for cell in sweep.candidates)
    return 0 if sweep.searched else max(0, sum(sweep.studies.values()) - drawn)


def _progress(trial: Trial) -> dict[str, float | None]:
    """Return the last saved epoch's metrics, and the training time left at the recent pace."""
    history = trial.record.history if trial.record else ()
    seconds_left = None
    if history and trial.state in ("running", "partial"):
        pace = fmean(epoch.seconds for epoch in history[-RECENT_EPOCHS:])
        seconds_left = pace * (trial.cell.settings.epochs - len(history))
    loss, accuracy = (history[-1].loss, history[-1].val_accuracy) if history else (None, None)
    return {"loss": loss, "val_accuracy": accuracy, "seconds_left": seconds_left}


def _sweep_json(sweep: Sweep, trials: list[Trial], store: Store) -> dict[str, Any]:
    return {
        "name": sweep.name,
        "finished": is_finished(sweep, trials),
        "samples_to_come": _samples_to_come(sweep),
        "trials": [_trial_json(trial, store) for trial in trials],
    }


def _trial_json(trial: Trial, store: Store) -> dict[str, Any]:
    return trial_facts(trial) | {
        **_progress(trial),
        "node": trial.node,
        "lost_weights": trial.lost_weights,
        "error": trial.failure and trial.failure.error,
        "log": str(store.run(trial.run_id).log) if trial.run_id and trial.state != "new" else None,
    }


def trial_facts(trial: Trial) -> dict[str, Any]:
    """Return what both `status --json` and `plan --json` say about a trial."""
    return {
        "run_id": trial.run_id,
        "arm": trial.cell.arm,
        "settings": trial.cell.settings_at(trial.seed).flat() | {"seed": trial.known_seed},
        "parameters": trial.cell.net.parameters,
        "state": trial.state,
        "epochs_done": trial.epochs_done,
        "evaluations_to_do": [evaluation.name for evaluation in trial.unmeasured],
    }
