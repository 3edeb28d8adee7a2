"""`rule: settled`, PonderNet, `ema` and `loops`, as a spec has them."""

from dataclasses import replace

import pytest
import torch

from dtcore.build import build_network
from dtcore.data import splits_for
from dtcore.evaluate import evaluate
from dtcore.problems import settings_for
from dtcore.train.loop import train_epochs
from dtsweep.analysis.results import Results
from dtsweep.report.figures import halting, sizes
from dtsweep.report.report_data import ReportData
from tests.weights import assert_resumes

MAZES = "problem: mazes, train_data: 5, train_examples: 25"


def test_settling_needs_no_training_and_its_steps_are_plotted_against_size(project):
    project.run(project.tiny())
    tests = [
        f"{{data: [4, 16], iterations: 9, examples: 9{rule}}}"
        for rule in (
            "",
            ", rule: settled, confidence: 0",
            ", rule: settled, confidence: 0, patience: 1",
        )
    ]
    project.run(project.tiny(f"evaluate: [{', '.join(tests)}]"), figures=True)
    assert project.epochs_trained == 0
    steps = project.table("summary").query("data == 16").set_index("evaluation").steps
    assert (
        steps["16 bits"]
        == 9
        > steps["16 bits, until settled at 0"]
        > steps["16 bits, until settled for 1 at 0"]
    )
    series = sizes.series_of(ReportData([Results(project.store.sweep("spec"), project.store)]))
    plots = [halting.against_size(group.lines) for group in series]
    assert [plot[0].series[0].mean[-1] for plot in plots if plot] == pytest.approx(
        steps.tolist()[:0:-1]
    )
    assert "Steps and error against size" in project.report()


def test_a_search_can_settle_and_have_loops_and_its_winner_is_tested_as_before(project):
    test = "data: 7, examples: 4, iterations: 5, rule: settled, patience: 2, loops: 0.5"
    search = (
        f"search: {{space: {{loops: {{choice: [0, 0.2]}}}}, samples: 2, objective: {{{test}}}}}"
    )
    metric = "metrics: dtcore.problems.mazes:fills_dead_ends"
    assert (
        project.run(
            project.tiny(f"base: {{{MAZES}}}\nevaluate: {{{test}, {metric}}}\n{search}")
        ).status
        == 0
    )
    first_losses = project.table("history").groupby("run_id").loss.first()
    assert first_losses[project.table("runs").query("seed == 0").run_id].nunique() == 2
    assert set(project.table("metrics").evaluation) == {
        "7x7 mazes with loops 0.5, until settled for 2"
    }
    assert project.run("results/sweeps/spec/best.yaml").status == 0
    assert project.events == []


def test_with_no_loops_and_no_average_the_ids_are_the_old_ones(project):
    def ids(base, test=""):
        spec = project.tiny(f"base: {{{MAZES}, {base}}}\nevaluate: {{data: 7, {test}}}")
        (cell,) = project.plan(spec).sweep.cells
        return cell.runs[0], cell.evaluations[0].id

    assert ids("loops: 0, ema: 0", "loops: 0") == (plain := ids(""))
    run, test = ids("loops: 0.1")
    assert (ids("", "loops: 0.1"), ids("loops: 0.1", "loops: 0")) == (
        (plain[0], test),
        (run, plain[1]),
    )
    assert not {run, test} & set(plain)


@pytest.mark.parametrize(
    "base",
    [
        "ema: 0.7, model: dt_l",
        "halting: ponder, alpha: 0.5, tau_start: 1",
        "halting: ponder, problem: logic",
        "halting: act, halting_reads: least, patch_size: 2",
        f"{MAZES}, loops: 0.3, fresh_examples: true",
    ],
)
def test_a_run_resumes_bit_for_bit(project, base):
    assert_resumes(project, project.tiny(f"base: {{{base}}}\nevaluate: {{examples: 5}}"))


def test_checkpoints_and_validation_have_the_average_of_the_plain_runs_weights():
    small = {"train_data": 2, "train_examples": 25, "batch_size": 20, "width": 4, "max_iters": 2}
    plain = settings_for("prefix_sums", **small, epochs=6, warmup_epochs=0, lr=0.1)
    splits, average = splits_for(plain), build_network(plain).state_dict()
    runs = (train_epochs(run, splits, "cpu") for run in (plain, replace(plain, ema=0.75)))
    for trained, averaged in zip(*runs, strict=True):  # An epoch is one update.
        average = {name: 0.75 * old + 0.25 * trained.last[name] for name, old in average.items()}
        torch.testing.assert_close(averaged.last, average)
        tested = evaluate(averaged.network("last"), plain, splits.validation, 2)
        assert averaged.history[-1].val_accuracy == tested.accuracy[-1]
    assert [e.val_accuracy for e in trained.history] != [e.val_accuracy for e in averaged.history]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("evaluate: {patience: 2}", "evaluate.patience is an option of `rule: settled`"),
        ("evaluate: {rule: settled, confidence: 70}", "at most 1"),
        ("base: {loops: 0.1}", "base.loops is for mazes, and the problem is prefix_sums"),
        ("evaluate: {loops: 0.1}", "evaluate.loops is for mazes"),
        (f"base: {{{MAZES}, loops: 0.1, data_source: official}}", "is for generated examples"),
        ("base: {scattered: true}", "base.scattered is for parity"),
        ("base: {halting: ponder, model: feedforward}", "is ponder, but a feedforward net cannot"),
        ("base: {halting: ponder, alpha: 1}", "leaves PonderNet no answer"),
        ("base: {halting: ponder, ponder_prior: 1}", "above 0 and below 1"),
        ("base: {halting: act, halting_reads: least, problem: parity}", "has no positions"),
        ("base: {ema: 1}", "at least 0 and below 1"),
    ],
)
def test_a_wrong_use_gets_its_line_and_cause(project, text, message):
    ran = project.cli("plan", project.tiny(text))
    assert ran.status == 2
    assert "spec.yaml:2: " in ran.err
    assert message in ran.err


def test_a_setting_of_the_other_halting_method_is_warned_of(project):
    ran = project.cli("plan", project.tiny("base: {halting: ponder, epsilon: 0.1}"))
    assert "base.epsilon has no effect under `halting: ponder`" in ran.err
