"""`dtsweep run`: launching a plan, writing its report, and printing a summary."""

import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from dtsweep.analysis.groups import Group, extra_statistics
from dtsweep.analysis.results import Results
from dtsweep.analysis.results_table import FOOTNOTES, score_text
from dtsweep.launch.driver import Outcome, Placement, launched
from dtsweep.launch.stop import Stop
from dtsweep.plan.make_plan import Plan
from dtsweep.report.freshness import current_report
from dtsweep.report.opening.notes import notes
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.report_data import ReportData
from dtsweep.report.tables.scores import results_table, verdict_text
from dtsweep.store.folders import Folders
from dtsweep.store.scores import COSTS
from dtsweep.store.status import count_states, is_finished
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate
from dtsweep.text.terminal import err, how_to_resume, out, print_table, short_path
from dtsweep.text.words import counted, duration, percent

MAX_ROWS, MAX_COLUMNS, MAX_SEEDS = 20, 6, 10
Row = TypeVar("Row")


def run_and_report(plan: Plan, folders: Folders, placement: Placement, stop: Stop) -> int:
    """Return the exit status."""
    began = time.monotonic()
    with launched(plan, folders, placement, stop) as outcome:
        out_of_time = bool(stop)
        seconds = time.monotonic() - began
        store = Store(folders.results)
        results = Results(store.sweep(plan.sweep.name), store)
        _print_work(results, outcome, seconds)
        _print_results(results, folders)
        _print_problems(results, outcome, folders)
        if results.sweep.studies:
            _print_search(results)
        report = current_report(results, folders.reports)
        out.print(f"Report: {short_path(report)}", style="bold")
    if out_of_time and not is_finished(results.sweep, results.trials):
        err.print(f"Stopped by {stop.limit}. {how_to_resume()}", style="yellow")
    return 1 if outcome.failures else 0


def _print_work(results: Results, outcome: Outcome, seconds: float) -> None:
    out.print(f"\n{results.sweep.name}: {count_states(results.trials)}", style="bold")
    reused = {trial.run_id for trial in results.trials if trial.done} - outcome.trained_runs
    trained = f"{counted(len(outcome.trained_runs), 'run')} ({counted(outcome.epochs, 'epoch')})"
    out.print(f"Trained {trained} and reused {len(reused):,}, in {duration(seconds)}.")


def _print_results(results: Results, folders: Folders) -> None:
    report = ReportData([results])
    if len(report.panels) > 1:
        out.print("\nAccuracy on each test:")
        table = results_table(report)
        rows = _best_rows(table.rows, lambda row: report.rank(row[0].text))
        lines = [[*table.columns], *([entry.text for entry in row] for row in rows)]
        if len(report.panels) > max(MAX_COLUMNS, len(table.rows)):  # Transpose a wide table.
            lines = [list(column) for column in zip(*lines, strict=True)]
            lines[0][0] = "Test"
        print_table([lines[0][0], *(f">{name}" for name in lines[0][1:])], lines[1:])
        for footnote in (text for text in FOOTNOTES.values() if text in table.caption):
            out.print(footnote)
    for test in list(report.panels)[:1]:
        _print_scores(report, test)
    sentences, command = opening_of(report)
    out.print("\n" + " ".join(sentences))
    out.print(f"  {command}{folders.flags()}\n" if command else "")


def _print_problems(results: Results, outcome: Outcome, folders: Folders) -> None:
    name, flags = results.sweep.name, folders.flags()
    for note in notes(results):
        out.print(note.text, style="yellow")
    for label, error in list(outcome.failures.items())[:MAX_ROWS]:
        out.print(f"  {label}: {error}", style="red")
    if (more := len(outcome.failures) - MAX_ROWS) > 0:
        out.print(f"  ... and {more:,} more.", style="red")
    if outcome.failures:
        out.print(f"`dtsweep status {shlex.quote(name)}{flags}` says where each log is.")
    if outcome.runs_that_printed:
        runs = counted(len(outcome.runs_that_printed), "run")
        log = short_path(results.store.run(min(outcome.runs_that_printed)).log)
        out.print(f"Your code printed or warned in {runs}. Each has that in its log, as in {log}.")
    if outcome.dropped:
        change = f'This replaces the sweep "{name}", and leaves out {outcome.dropped}.'
        command = f"dtsweep report {shlex.quote(f'{name}~1')}{flags}"
        out.print(f"{change} To see it as it was, run `{command}`.", style="yellow")


def _print_search(results: Results) -> None:
    name, store = results.sweep.name, results.store
    samples = results.samples()
    spent = counted(int(samples.epochs_spent.sum()), "epoch")
    out.print(f"{counted(len(samples), 'sample')} spent {spent}.")
    for cell in results.winners:
        out.print(f"Winner: {replace(cell, constant=frozenset()).label}")
    for study, front in results.fronts.items():
        _print_front(f" of {study}" if study and len(results.fronts) > 1 else "", front)
    if results.winners:
        out.print(f"Spec: {short_path(store.winners_file(name))}")
    database = f"sqlite:///{short_path(store.optuna_file(name))}"
    out.print(f"Study: optuna-dashboard {shlex.quote(database)}")


def _print_front(of_study: str, front: list[Candidate]) -> None:
    rows = [
        [replace(cell, constant=frozenset({"arm"})).label, score.text, f"{score.cost:,.6g}"]
        for cell in front
        if (score := cell.sample.score)
    ]
    if rows:
        out.print(f"\nThe Pareto front{of_study}:")
        print_table(["Sample", ">Objective", f">{COSTS[front[0].sample.cost or '']}"], rows)


def _best_rows(rows: Sequence[Row], rank: Callable[[Row], int]) -> Sequence[Row]:
    """Return all the rows if they fit. Otherwise say so, and return the best, winner first."""
    if len(rows) <= MAX_ROWS:
        return rows
    out.print(f"The best {MAX_ROWS} of {len(rows):,} cells. The report has them all.")
    return sorted(rows, key=rank)[:MAX_ROWS]


def _print_scores(report: ReportData, test: str) -> None:
    (results,) = report.sweeps
    groups = results.panels[test]
    extras = extra_statistics(groups)
    verdicts = {id(row.group): verdict_text(row) for row in results.comparison_set(test).rows}
    out.print(f"\nAccuracy on {test}:")
    headings = ["Arm", ">Seeds", ">Mean ± SD", ">Succeed", *(f">{name.title()}" for name in extras)]
    if verdicts:
        headings.append("Against baseline")
    rows = []
    for group in _best_rows(groups, lambda group: report.rank(group.label)):
        scores = (score_text(group), group.successes) if group.scores else ("", "")
        more = (value and f"{value:.2f}" for value in (getattr(group, name) for name in extras))
        verdict = [verdicts.get(id(group))] if verdicts else []
        rows.append([group.label, len(group.scores), *scores, *more, *verdict, _seed_scores(group)])
    print_table([*headings, "Each seed"], rows)


def _seed_scores(group: Group) -> str:
    finals = [percent(final).replace(".0", "") for final in group.finals.values()]
    scores = " ".join(finals[:MAX_SEEDS]) + (" ..." if len(finals) > MAX_SEEDS else "")
    unscored = [trial for trial in group.trials if trial.seed not in group.finals]
    return ", ".join(filter(None, [scores, count_states(unscored) if unscored else ""]))
