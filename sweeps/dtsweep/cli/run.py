"""`dtsweep run`: launch, report, and say what came of it."""

import shlex
import time

from dtsweep.analysis.groups import Group, extra_statistics
from dtsweep.analysis.tables import Results
from dtsweep.launch.driver import Outcome, launch
from dtsweep.launch.stopping import Stop
from dtsweep.plan import Plan
from dtsweep.report.answer import answer
from dtsweep.report.notes import notes
from dtsweep.report.subject import Subject
from dtsweep.store.folders import Folders
from dtsweep.store.status import is_finished, tally
from dtsweep.store.store import Store
from dtsweep.terminal import err, how_to_go_on, out, print_table, short
from dtsweep.words import assignments, counted, duration, percent

MOST_ROWS = 20


def run_and_report(plan: Plan, folders: Folders, address: str | None, stop: Stop) -> int:
    """Returns the exit status."""
    began = time.monotonic()
    outcome = launch(plan, folders, address, stop)
    out_of_time = bool(stop)

    from dtsweep.report.page import write_report  # seaborn takes seconds to load.

    store = Store(folders.results)
    results = Results(store.sweep(plan.sweep.name), store)
    _summarise(results, outcome, time.monotonic() - began)
    out.print(f"Report: {short(write_report([results], folders.reports))}", style="bold")
    if out_of_time and not is_finished(results.sweep, results.trials):
        err.print(f"Stopped by --max-hours. {how_to_go_on()}", style="yellow")
    return 1 if outcome.failures else 0


def _summarise(results: Results, outcome: Outcome, seconds: float) -> None:
    sweep, store = results.sweep, results.store
    out.print(f"\n{sweep.name}: {tally(results.trials)}", style="bold")
    settled = {trial.run_id for trial in results.trials if trial.done}
    trained = f"{counted(len(outcome.trained), 'run')} ({counted(outcome.epochs, 'epoch')})"
    out.print(
        f"Trained {trained} and reused {len(settled - outcome.trained):,}, in {duration(seconds)}."
    )

    for name, groups in list(results.panels.items())[-1:]:
        out.print(f"\nAccuracy on {name}:")
        if len(groups) > MOST_ROWS:
            out.print(f"The best {MOST_ROWS} of {len(groups):,} cells.")
            groups = sorted(groups, key=lambda group: -(group.statistics["final"] or 0))
        headings = ["Arm", ">Seeds", ">Final", ">95% interval", ">Peak", "Each seed"]
        extras = extra_statistics(groups)
        headings[5:5] = [f">{name.title()}" for name in extras]
        print_table(headings, (_row(group, extras) for group in groups[:MOST_ROWS]))
    out.print()
    if sentences := answer(Subject([results])):
        out.print(" ".join(sentences), end="\n\n")

    for note in notes(results):
        out.print(note.text, style="yellow")
    for label, error in list(outcome.failures.items())[:MOST_ROWS]:
        out.print(f"  {label}: {error}", style="red")
    if outcome.failures:
        out.print(f"`dtsweep status {shlex.quote(sweep.name)}` says where each log is.")
    if sweep.studies:
        samples = results.samples()
        spent = counted(int(samples.epochs_spent.sum()), "epoch")
        out.print(f"{counted(len(samples), 'sample')} spent {spent}.")
        for cell in results.winners:
            drawn = cell.values(cell.sample.parameters if cell.sample else ())
            out.print(f"Winner: {cell.label}, with {assignments(drawn)}")
        if results.winners:
            out.print(f"Spec: {short(store.winners_file(sweep.name))}")
        out.print(f"Study: optuna-dashboard sqlite:///{short(store.optuna_file(sweep.name))}")


def _row(group: Group, extras: list[str]) -> list[object]:
    if not group.measured:
        return [group.cell.label, 0, *[""] * (3 + len(extras)), tally(group.trials)]
    shown = {name: percent(value) for name, value in group.statistics.items() if value is not None}
    each = [percent(final).replace(".0", "") for final in group.curves[:, -1]]
    return [
        group.cell.label,
        len(group.curves),
        shown["final"],
        f"{shown['final_low']} to {shown['final_high']}",
        shown["peak"],
        *(value and f"{value:.2f}" for value in map(group.statistics.get, extras)),
        " ".join(each[:10]) + " ..." * (len(each) > 10),
    ]
