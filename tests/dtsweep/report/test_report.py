"""The report's numbers and its files, from real runs."""

from dataclasses import replace

import pandas as pd
import pytest

from dtsweep.analysis.results import Results
from dtsweep.report.figures.chart import Chart
from dtsweep.report.figures.curves import curve_plot
from dtsweep.report.page import write_report
from dtsweep.text.words import percent


def results(project):
    return Results(project.store.sweep("spec"), project.store)


def points(project, mark):
    """The `[x, y]` of one mark in the table of the curves."""
    table = Chart.of([curve_plot(results(project).groups, log_x=False)], {}).table
    return table.loc[table.mark == mark, ["x", "y"]].to_numpy()


def test_the_summary_is_worked_out_from_each_seeds_curve(project):
    project.run(project.tiny("seeds: 3"))
    curves = ([0, 1, 1, 1, 1], [0, 0.2, 0.4, 1, 0], [0, 0, 0, 0, 1])
    for trial, curve in zip(results(project).trials, curves, strict=True):
        project.store.run(trial.run_id).save_measured(
            replace(trial.measured["4 bits"], accuracy=curve)
        )
    (row,) = project.table("summary").to_dict("records")
    expected = {"seeds": 3, "peak": 1, "peak_iteration": 4, "mean": 0.6667, "iterations": 5}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)

    assert points(project, "curve")[:, 1] == pytest.approx([0, 0.4, 1.4 / 3, 2 / 3, 2 / 3])
    assert [y for x, y in points(project, "band") if x == 5] == pytest.approx([2 / 3 - 3**-0.5, 1])
    assert curve_plot(results(project).groups, log_x=False).trained_iterations == {"baseline": 2}
    project.cli("report", "spec")
    assert "66.7% ± 57.7" in project.report()


def test_the_tables_have_the_columns_that_scripts_rely_on(project):
    project.run(project.tiny("grid: {alpha: [0, 1]}"))
    promised = {
        "runs": "run_id arm state seed lr lr_milestones epochs_done train_accuracy val_accuracy "
        "train_seconds node device",
        "curves": "run_id arm seed evaluation data iteration accuracy examples steps",
        "history": "run_id epoch loss grad_norm lr val_accuracy",
        "summary": "arm alpha evaluation data seeds peak peak_iteration mean",
    }
    for (name, columns), rows in zip(promised.items(), (2, 10, 6, 2), strict=True):
        table = project.table(name)[columns.split()]
        assert len(table) == rows
        assert table.notna().all(axis=None)
    assert project.table("curves").iteration.tolist() == [1, 2, 3, 4, 5] * 2


def test_a_feed_forward_net_is_a_level_line(project):
    project.run(project.tiny("base: {model: feedforward}"))
    curves = project.table("curves")
    assert curves.iteration.tolist() == [1, 2]
    final = curves.accuracy.iloc[-1]
    assert points(project, "level").tolist() == [[2, final], [5, final]]


def test_runs_that_diverged_or_never_ran_are_named_and_not_averaged(project):
    spec = project.tiny(
        "arms: {ok: {}, boom: {optimizer: sgd, lr: 1e15, clip: null}, idle: {alpha: 0}}"
    )
    assert project.run(spec, "--only", "ok", "--only", "boom").status == 0
    summary = project.table("summary")
    assert summary[["seeds", "diverged", "unfinished"]].values.tolist() == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
    assert summary.seeds.gt(0).tolist() == [True, False, False]
    for text in ("1 trial diverged", "boom, seed 0", "1 trial had not finished", "one seed"):
        assert text in project.report()


def test_a_report_of_several_sweeps_is_named_after_them_all(project):
    project.run(project.tiny("grid: {max_iters: [1, 2, 3], alpha: [0, .5, 1]}", "many"))
    project.run(project.tiny())
    assert project.cli("report", "spec", "many").status == 0
    assert ">spec: baseline</text>" in project.report("spec+many")
    against = pd.read_csv("reports/spec+many_files/against-the-baseline-on-4-bits.csv")
    assert (len(against), set(against.Against)) == (9, {"spec: baseline"})
    assert 'Did you mean "many"?' in project.cli("report", "mny").err


def test_a_report_of_a_running_sweep_shows_what_there_is(project):
    def report_now(job, event):
        if job.label.endswith("seed 1") and event.kind == "epoch" and not pages:
            pages.append(write_report([results(project)], project.root / "early").read_text())
        return False

    pages, project.halt = [], report_now
    project.run(project.tiny("seeds: 3"))
    assert "1 new, 1 running, 1 complete" in pages[0]
    assert "2 trials had not finished" in pages[0]
    assert "The sweep is not finished" in pages[0]


def test_a_new_report_clears_away_its_old_files_and_no_others(project):
    project.run(project.tiny("evaluate: 5"))
    (mine := project.root / "reports/spec_files/notes-on-5-bits.tex").touch()
    assert len(list(mine.parent.glob("*5-bits*"))) == 7
    project.run(project.tiny("evaluate: 6"))
    assert list(mine.parent.glob("*5-bits*")) == [mine]


def test_only_all_is_100_percent():
    assert [percent(x) for x in (0, 0.0001, 0.9999, 1)] == ["0.0%", "0.1%", "99.9%", "100.0%"]


def test_a_page_that_was_watched_keeps_looking_for_new_editions(project):
    spec = project.tiny("arms: {One: {}, Other: {width: 8}}")
    project.run(spec, "--only=One")
    assert "FOLLOWS = false" in project.report()
    sweeps = [Results(project.store.sweep("spec"), project.store)]
    write_report(sweeps, project.root / "reports", is_watched=True)
    for flags in (["--only=One"], []):
        project.run(spec, *flags)
        assert "FOLLOWS = {" in project.report()
