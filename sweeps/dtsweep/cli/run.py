"""`dtsweep run`: launch, report, and say what came of it."""

import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from dtsweep.analysis.groups import Group, extra_statistics
from dtsweep.analysis.tables import Results
from dtsweep.launch.driver import Outcome, Placement, launched
from dtsweep.launch.stop import Stop
from dtsweep.plan.make_plan import Plan
from dtsweep.report.figures import sizes
from dtsweep.report.freshness import current_report
from dtsweep.report.opening.notes import notes
from dtsweep.report.opening.summary import answer
from dtsweep.report.report_data import ReportData
from dtsweep.store.folders import Folders
from dtsweep.store.records import Candidate
from dtsweep.store.scores import COSTS
from dtsweep.store.status import count_states, is_finished
from dtsweep.store.store import Store
from dtsweep.text.terminal import err, how_to_go_on, out, print_table, short
from dtsweep.text.words import counted, duration, percent

MOST_ROWS, MOST_COLUMNS = 20, 6
Row = TypeVar("Row")


def run_and_report(plan: Plan, folders: Folders, where: Placement, stop: Stop) -> int:
    """Returns the exit status."""
    began = time.monotonic()
    with launched(plan, folders, where, stop) as outcome:
        out_of_time, seconds = bool(stop), time.monotonic() - began
        store = Store(folders.results)
        results = Results(store.sweep(plan.sweep.name), store)
        _summarise(results, outcome, seconds, folders)
        out.print(f"Report: {short(current_report(results, folders.reports))}", style="bold")
    if out_of_time and not is_finished(results.sweep, results.trials):
        err.print(f"Stopped by --max-hours. {how_to_go_on()}", style="yellow")
    return 1 if outcome.failures else 0


def _summarise(results: Results, outcome: Outcome, seconds: float, folders: Folders) -> None:
    sweep, store = results.sweep, results.store
    out.print(f"\n{sweep.name}: {count_states(results.trials)}", style="bold")
    settled = {trial.run_id for trial in results.trials if trial.done}
    trained = f"{counted(len(outcome.trained), 'run')} ({counted(outcome.epochs, 'epoch')})"
    out.print(
        f"Trained {trained} and reused {len(settled - outcome.trained):,}, in {duration(seconds)}."
    )

    subject = ReportData([results])
    for series in sizes.series_of(subject)[:1]:
        out.print("\nAccuracy at each size:")
        table = sizes.size_table(series, dict.fromkeys(subject.cells, ""), "")
        rows = _best_rows(table.rows, lambda row: subject.rank(row[0].text))
        lines = [[*table.columns], *([entry.text for entry in row] for row in rows)]
        if len(series.panels) > max(MOST_COLUMNS, len(table.rows)):
            lines = [list(column) for column in zip(*lines, strict=True)]
            lines[0][0] = "Test"
        print_table([lines[0][0], *(f">{name}" for name in lines[0][1:])], lines[1:])
        if star := sizes.cut_note(series):
            out.print(star)
    for name in list(subject.panels)[:1]:
        _print_scores(subject, name)
    sentences, command = answer(subject)
    out.print(
        "\n" + " ".join(sentences) + f"\n  {command}{folders.flags()}" * bool(command), end="\n\n"
    )

    for note in notes(results):
        out.print(note.text, style="yellow")
    for label, error in list(outcome.failures.items())[:MOST_ROWS]:
        out.print(f"  {label}: {error}", style="red")
    if (more := len(outcome.failures) - MOST_ROWS) > 0:
        out.print(f"  ... and {more:,} more.", style="red")
    if outcome.failures:
        out.print(
            f"`dtsweep status {shlex.quote(sweep.name)}{folders.flags()}` says where each log is."
        )
    if outcome.printed:
        log, runs = short(store.run(min(outcome.printed)).log), counted(len(outcome.printed), "run")
        out.print(f"Your code printed or warned in {runs}. Each has that in its log, as in {log}.")
    if outcome.replaced:
        command = f"dtsweep report {shlex.quote(f'{sweep.name}~1')}{folders.flags()}"
        out.print(f"{outcome.replaced} To see it as it was, run `{command}`.", style="yellow")
    if sweep.studies:
        samples = results.samples()
        spent = counted(int(samples.epochs_spent.sum()), "epoch")
        out.print(f"{counted(len(samples), 'sample')} spent {spent}.")
        for cell in results.winners:
            out.print(f"Winner: {replace(cell, constant=frozenset()).label}")
        for place, front in results.fronts.items():
            _print_front(place if len(results.fronts) > 1 else "", front)
        if results.winners:
            out.print(f"Spec: {short(store.winners_file(sweep.name))}")
        database = f"sqlite:///{short(store.optuna_file(sweep.name))}"
        out.print(f"Study: optuna-dashboard {shlex.quote(database)}")


def _print_front(place: str, front: list[Candidate]) -> None:
    rows = [
        [replace(cell, constant=frozenset({"arm"})).label, score.text, f"{score.cost:,.6g}"]
        for cell in front
        if (score := cell.sample.score)
    ]
    if rows:
        out.print(f"\nThe Pareto front{f' of {place}' * bool(place)}:")
        print_table(["Sample", ">Objective", f">{COSTS[front[0].sample.cost or '']}"], rows)


def _best_rows(rows: Sequence[Row], rank: Callable[[Row], int]) -> Sequence[Row]:
    """All of a table's rows if they fit. Otherwise it says so, and the winner is first."""
    if len(rows) <= MOST_ROWS:
        return rows
    out.print(f"The best {MOST_ROWS} of {len(rows):,} cells. The report has them all.")
    return sorted(rows, key=rank)[:MOST_ROWS]


def _print_scores(subject: ReportData, name: str) -> None:
    (results,) = subject.sweeps
    groups, extras = results.panels[name], extra_statistics(results.panels[name])
    verdicts = {id(row.group): row.verdict for row in results.contest(name).rows}
    out.print(f"\nAccuracy on {name}:")
    shown = _best_rows(groups, lambda group: subject.rank(group.label))
    headings = ["Arm", ">Seeds", ">Mean ± SD", ">Succeed", *(f">{name.title()}" for name in extras)]
    headings += ["Against baseline"] * bool(verdicts)
    rows = (
        [*_figures(group, extras), *[verdicts.get(id(group))] * bool(verdicts), _each_seed(group)]
        for group in shown
    )
    print_table([*headings, "Each seed"], rows)


def _figures(group: Group, extras: list[str]) -> list[object]:
    scores = (sizes.marked(group), group.successes) if group.scores else ("", "")
    more = (value and f"{value:.2f}" for value in (getattr(group, name) for name in extras))
    return [group.label, len(group.scores), *scores, *more]


def _each_seed(group: Group) -> str:
    finals = [percent(final).replace(".0", "") for final in group.finals.values()]
    others = [trial for trial in group.trials if trial.seed not in group.finals]
    shown = " ".join(finals[:10]) + " ..." * (len(finals) > 10)
    return ", ".join(filter(None, [shown, count_states(others) if others else ""]))
