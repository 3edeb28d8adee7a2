"""A verdict holds for other test examples, and speed is work."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage_examples import EQUAL, UNEQUAL, shares_called
from dtcore.results.records import unpack_scores
from dtsweep.analysis.results import Results
from dtsweep.analysis.verdicts import ExampleSpread, mcnemar_p_value
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.report_data import ReportData
from dtsweep.store.measurements import Flops
from tests.dtsweep.made_up import made_up

PAIR = "arms: {Plain: {alpha: 0}, Prog: {}}\nseeds: 4\n"


def on(examples, data=9):
    return f"{{data: {data}, examples: {examples}}}"


def edited(project, report, change):
    """Replace each stored result with `change(group, measured)`."""
    for group in report.sweeps[0].groups:
        for trial, measured in zip(group.trials, group.measured, strict=True):
            project.store.run(trial.run_id).save_measured(change(group, measured))
    return ReportData([Results(project.store.sweep("spec"), project.store)])


@pytest.mark.parametrize(
    ("examples", "verdict"), [(1, "undecided"), (5, "undecided"), (6, "better")]
)
def test_a_perfect_split_needs_as_many_examples_as_a_sign_test_does(project, examples, verdict):
    report = made_up(project, PAIR, lambda s: [s.alpha], evaluate=on(examples))
    (row,) = project.table("comparisons").itertuples()
    assert (stats.binomtest(examples, examples).pvalue <= 0.05) == (verdict == "better")
    assert (row.verdict, row.note == "The test needs more examples.") == (verdict, examples < 6)
    sentences, command = opening_of(report)
    assert f"over 4 seeds and {examples} example" in sentences[0]
    assert ("raise its `examples`" in sentences[-1], command) == (examples < 6, "")


def test_the_examples_p_value_is_mcnemars():
    leads = np.array([1] * 30 + [-1] * 14 + [0] * 156)
    p_value = mcnemar_p_value(leads.mean(), ExampleSpread(leads.var(), len(leads)))
    assert p_value == pytest.approx(stats.chi2.sf((30 - 14 - 1) ** 2 / (30 + 14), 1))


def test_four_points_on_the_same_examples_count_and_on_others_do_not(project):
    report = made_up(project, PAIR, lambda s: [0.4 + 0.04 * s.alpha], evaluate=on(500))
    assert project.table("comparisons").verdict.tolist() == ["better"]
    edited(project, report, lambda group, measured: replace(measured, example_scores=""))
    assert project.table("comparisons").verdict.tolist() == ["undecided"]


def test_a_real_test_stores_which_of_its_unseen_examples_were_right(project):
    project.run(project.tiny("base: {train_data: 6, epochs: 9}\nevaluate: {data: 6, examples: 99}"))
    (measured,) = Results(project.store.sweep("spec"), project.store).groups[0].measured
    scores = unpack_scores(measured.example_scores)
    assert np.isnan(scores).sum() == measured.left_out > 0
    assert np.flatnonzero(scores == 0).tolist() == [number for number, _ in measured.misses]
    assert np.nanmean(scores) == pytest.approx(measured.accuracy[-1])


@pytest.mark.parametrize("examples", [1, 10, 200])
def test_false_winners_and_false_ties_are_rare(examples):
    assert (
        max(shares_called(cell, cell, 5, examples, 1, 2000)[0] for cell in EQUAL.values()) <= 0.05
    )
    assert max(shares_called(*pair, 5, examples, 1, 2000)[1] for pair in UNEQUAL.values()) <= 0.05


@pytest.mark.parametrize(
    ("examples", "score", "said"),
    [
        (1, 1, "the one example"),
        (2, 1, "all 2 examples"),
        (100, 0.97, "95% or more of 100 examples"),
    ],
)
def test_how_far_a_cell_reaches_is_said_of_the_examples_that_it_had(project, examples, score, said):
    report = made_up(project, "seeds: 2", lambda s: [score], evaluate=on(examples, [8, 64]))
    assert f"it solves {said} of each size up to 64 bits." in " ".join(opening_of(report).sentences)


def test_cells_that_solve_nothing_are_told_apart_by_their_positions(project):
    report = edited(
        project,
        made_up(project, PAIR, lambda s: [0]),
        lambda group, old: replace(old, position_accuracy=[0.5 + 0.26 * group.cell.settings.alpha]),
    )
    (row,) = project.table("comparisons").itertuples()
    assert (row.verdict, row.note) == (
        "neither_solves",
        "It has 76.0% of positions right, against 50.0%.",
    )
    assert "Prog has 76.0% of positions right, and Plain 50.0%." in opening_of(report).sentences


def solving_at(plain, prog):
    return lambda s: [int(n >= (prog if s.alpha else plain)) for n in range(1, 61)]


@pytest.mark.parametrize(
    ("cost", "verdict", "said"),
    [
        (1, "sooner", "Prog is faster: it needs 50% of the FLOPs of Plain"),
        (2, "undecided", "need as many FLOPs to solve it, at iteration 20 against 40."),
        (4, "later", "Plain is faster: it needs 50% of the FLOPs of Prog"),
    ],
)
def test_a_net_with_costlier_iterations_is_not_faster_for_taking_fewer(
    project, cost, verdict, said
):
    def counted(group, measured):
        step = 100 * (cost if group.cell.settings.alpha else 1)
        return replace(measured, flops=Flops(once=0, each_step=step, training=1, until_tested=1))

    report = edited(project, made_up(project, PAIR, solving_at(40, 20)), counted)
    assert project.table("comparisons").solved_verdict.tolist() == [verdict]
    assert said in opening_of(report).sentences[1]


@pytest.mark.parametrize(
    ("text", "examples", "verdict"),
    [(PAIR, 50, "sooner"), (PAIR, 2, "undecided"), (PAIR.replace("{}", "{blocks: 4}"), 50, "")],
)
def test_uncounted_nets_go_by_iterations_only_if_they_are_alike(project, text, examples, verdict):
    made_up(project, text, solving_at(40, 20), evaluate=on(examples))
    assert project.table("comparisons").solved_verdict.fillna("").tolist() == [verdict]
