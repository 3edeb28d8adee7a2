"""The opening, as a sceptical reviewer would read it."""

import math

import pytest

from dtcore.results.records import Readings
from dtsweep.analysis.results import Results
from dtsweep.report.figures import curves, probes, sizes
from dtsweep.report.figures.effects import Grid
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.report_data import ReportData
from tests.dtsweep.made_up import Changing, made_up

PAIR = "arms: {Plain: {alpha: 0}, Prog: {}}\nseeds: 4\n"


def opening(report):
    return " ".join(opening_of(report).sentences)


def by_size(plain, prog):
    return lambda settings: lambda size: [(prog if settings.alpha else plain)[size]]


@pytest.mark.parametrize("order", [[8, 16, 64], [64, 16, 8], [16, 64, 8]])
def test_the_headline_is_the_hardest_test_that_tells_cells_apart(project, order):
    curve = by_size({8: 0.2, 16: 0, 64: 0}, {8: 1, 16: 0.9, 64: 0.02})
    report = made_up(project, PAIR, curve, evaluate=f"{{data: {order}, examples: 50}}")
    assert opening(report).startswith("No cell scores over 2.0% on 64 bits. Prog wins on 16 bits,")
    assert next(iter(report.panels)) == "16 bits"


def test_a_harder_test_on_which_they_are_level_is_named_first(project):
    curve = by_size({8: 0.6, 64: 0.4}, {8: 1, 64: 0.42})
    said = opening(made_up(project, PAIR, curve, evaluate="{data: [8, 64], examples: 50}"))
    assert said.startswith(
        "The cells score 40.0% to 42.0% on 64 bits, too close to tell apart. Prog"
    )


@pytest.mark.parametrize(("examples", "overthinks"), [(20, False), (2000, True)])
def test_four_right_answers_against_two_are_not_overthinking(project, examples, overthinks):
    curve = lambda settings: [0.21, 0.1] if settings.alpha else [0.5, 0.5]  # noqa: E731
    report = made_up(project, PAIR, curve, evaluate=f"{{data: 9, examples: {examples}}}")
    assert ("Prog overthinks" in opening(report)) == overthinks


def test_runs_that_did_not_learn_get_no_leader_and_no_advice_on_seeds(project):
    report = made_up(project, PAIR, lambda s: [s.alpha * s.seed / 50], lambda s: 0.01)
    assert opening_of(report).command == ""
    assert opening(report).startswith(
        "The runs did not learn: the best cell scores 1.0% on the size"
    )
    assert "leads" not in opening(report)


@pytest.mark.parametrize(
    ("fit", "curve", "said"),
    [
        (
            1,
            [0],
            "on 9 bits. Prog has learned, with 100.0% on the size that it was trained on, but does",
        ),
        (0.4, [0], "on 9 bits. Prog has learned only in part, with 40.0%"),
        (1, Changing([0, 0]), "Nothing is solved on 9 bits within 2 iterations."),
    ],
)
def test_where_nothing_is_solved_it_says_why(project, fit, curve, said):
    text = opening(made_up(project, PAIR, lambda s: curve, lambda s: fit))
    assert said in text
    assert ("does not extrapolate" in text) == (fit == 1 and not isinstance(curve, Changing))


def test_a_baseline_that_did_not_learn_is_not_said_to_fail_at_extrapolating(project):
    text = opening(made_up(project, PAIR, lambda s: [s.alpha], lambda s: s.alpha, evaluate=[8, 9]))
    assert "Plain did not learn, with 0.0% on the training size." in text
    assert "falls short" not in text


def test_two_perfect_cells_both_solve_and_the_faster_is_named(project):
    def curve(settings):
        return ([0] * (settings.seed + (9 if settings.alpha else 39)) + [1] * 60)[:60]

    first, second, *_ = opening_of(made_up(project, PAIR, curve)).sentences
    assert first == "Plain and Prog both solve 9 bits with all 4 seeds, on 1,000 examples."
    assert second.startswith(
        "Prog is faster: it needs 28% of the iterations of Plain to solve it, at iteration 11.5"
    )
    (row,) = project.table("comparisons").itertuples()
    assert (row.verdict, row.solved_verdict) == ("both_solve", "sooner")


@pytest.mark.parametrize(
    ("base", "checkpoint", "said"),
    [
        ("{val_data: 64}", "best", "Trained on 4 bits and chosen on 64 bits, it solves"),
        ("{val_data: 64}", "last", "Trained on 4 bits, it solves"),
        ("{init_from: {sweep: mid}}", "best", "Trained on 4 bits after training on 40 bits, it"),
    ],
)
def test_it_names_the_largest_size_that_had_a_part(project, base, checkpoint, said):
    project.run(project.tiny("base: {train_data: 40}", "pre"))
    project.run(project.tiny("base: {init_from: {sweep: pre}}", "mid"))
    tests = f"{{data: [8, 64], checkpoint: {checkpoint}}}"
    assert said in opening(made_up(project, f"base: {base}", lambda s: [1], evaluate=tests))


def test_a_searchs_objective_had_a_part_too(project):
    search = "search: {space: {lr: {choice: 0.1}}, samples: 1, objective: {data: 32, examples: 5}}"
    project.run(project.tiny(search, "tune"))
    report = made_up(project, "base: {lr: 0.1}", lambda s: [1], evaluate=[8, 64])
    assert "Trained on 4 bits with settings chosen on 32 bits, it solves" in opening(report)


def test_a_report_of_several_sweeps_names_those_that_its_headline_leaves_out(project):
    project.run(project.tiny("evaluate: 5", "other"))
    (results,) = made_up(project, PAIR, lambda s: [s.alpha]).sweeps
    report = ReportData([Results(project.store.sweep("other"), project.store), results])
    assert "This leaves out other, which has no result on 9 bits." in opening(report)


def test_a_test_that_was_cut_short_is_marked_in_the_opening_the_tables_and_the_plots(project):
    def curve(settings):
        return lambda size: [1, 1] if settings.alpha or size < 9 else Changing([0, 0.2])

    report = made_up(project, PAIR, curve, evaluate="{data: [8, 9], iterations: 2}")
    text = opening(report)
    assert text.startswith("Prog wins on 9 bits within 2 iterations, with 100.0%")
    assert "and the baseline only up to 8 bits within 2 iterations." in text
    assert "Within 2 iterations, it beats the baseline, Plain, by 80.0 points" in text
    assert "Plain was still changing when the test ended" in text
    (series,) = sizes.series_of(report)
    assert [line.cut for line in sizes.accuracy_plot(series.lines)[0].series] == [[1], []]
    project.cli("report", "spec")
    for mark in ("20.0% ± 0.0*", "Cut short", "An arrowhead marks", "Plain on 9 bits: 4 seeds"):
        assert mark in project.report()


def test_a_plot_shows_where_a_mean_is_not_of_measured_values_alone(project):
    report = made_up(project, "seeds: 2", lambda s: [[0.2, 0.4], [0, 0, 0.6, 1]][s.seed])
    (series,) = curves.curve_plot(report.panels["9 bits"], log_x=False).series
    assert (series.mean.tolist(), series.fully_measured) == ([0.1, 0.2, 0.5, 0.7], 2)
    assert [math.isnan(value) for value in series.by_seed[0]] == [False, False, True, True]
    assert len(project.table("curves")) == 6
    project.cli("report", "spec")
    assert "A mean is dotted where" in project.report()


def test_the_plots_of_a_grid_mark_the_cells_that_were_cut_short(project):
    def curve(settings):
        return Changing([0.5]) if (settings.max_iters, settings.width) == (6, 8) else [1]

    report = made_up(project, "grid: {max_iters: [6, 12], width: [4, 8]}", curve)
    grid = Grid(report.panels["9 bits"], report.rank)
    assert [series.cut for series in grid.effects()[0].series] == [[], [0]]
    assert {at: mark for at, mark in grid.heat_maps()[0].marks.items() if mark} == {(1, 0): "*"}


def test_a_seed_that_has_no_alignment_is_named_and_not_plotted(project):
    def readings(settings):
        return Readings([3], {"score": [0.9 if settings.alpha and settings.seed else None]})

    report = made_up(project, PAIR + "probes: {kind: alignment}", lambda s: [1], readings=readings)
    (results,) = probes.by_probe(report.cells).values()
    plain, prog = probes.alignment_plot(results, report.cells)[0].series
    assert (math.isnan(plain.mean[0]), prog.mean[0]) == (True, pytest.approx(0.9))
    assert project.cli("report", "spec").status == 0
    assert "no alignment: Plain (4 of 4 seeds) and Prog (1 of 4 seeds)." in project.report()
