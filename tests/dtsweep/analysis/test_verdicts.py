"""The columns that decide, against scipy's tests on the seeds themselves."""

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import POPULATIONS, share_called
from dtsweep.analysis.verdicts import adjusted
from tests.dtsweep.made_up import made_up, with_finals


def rows(project, finals):
    with_finals(project, finals)
    return project.table("comparisons").to_dict("records")


def test_92_against_0_is_called_with_three_seeds(project):
    (row,) = rows(project, {"a": [0, 0, 0], "b": [0.85, 0.92, 0.99]})
    assert (row["verdict"], row["lead"], row["p_value"]) == ("better", 0.92, 1 / 32)
    assert np.isnan(row["seeds_needed"])


def test_44_against_40_is_called_with_four_tight_seeds(project):
    (row,) = rows(project, {"a": [0.43, 0.44, 0.44, 0.45], "b": [0.39, 0.4, 0.4, 0.41]})
    assert (row["verdict"], row["lead"]) == ("worse", -0.04)


@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.parametrize("seeds", [(5, 5), (10, 10), (5, 16)])
def test_twenty_equal_cells_get_a_winner_in_about_one_sweep_of_twenty_at_most(population, seeds):
    draw = POPULATIONS[population][1]
    assert share_called(draw, draw, *seeds, comparisons=19, sweeps=1500) < 0.08


@pytest.mark.parametrize("size", [3, 9])
def test_a_row_has_welchs_interval_and_the_larger_of_the_two_tests(project, size):
    """The pooled test gives the larger p where the side with more seeds has the wider spread."""
    wide, tight = np.linspace(0.1, 0.7, size).tolist(), np.linspace(0.6, 0.7, 12 - size).tolist()
    (row,) = rows(project, {"a": wide + ["new"] * (9 - size), "b": tight + ["new"] * (size - 3)})
    welch, pooled = (stats.ttest_ind(tight, wide, equal_var=each) for each in (False, True))
    assert (pooled.pvalue > welch.pvalue) == (size == 9)
    assert row["p_value"] == pytest.approx(max(welch.pvalue, pooled.pvalue))
    assert [row["lead_low"], row["lead_high"]] == pytest.approx(list(welch.confidence_interval()))


def test_without_spread_a_difference_has_the_coin_flips_chance_and_none_has_1(project):
    found = rows(project, {"a": [0.1] * 4, "b": [0.3] * 4, "c": [0.1] * 3 + ["new"]})
    assert [(row["p_value"], row["p_adjusted"]) for row in found] == [(1 / 128, 1 / 64), (1, 1)]
    assert [row["verdict"] for row in found] == ["better", "undecided"]


def test_one_seed_gets_no_verdict(project):
    (row,) = rows(project, {"a": [0] * 9, "b": [1] + ["new"] * 8})
    assert (row["verdict"], row["lead"], np.isnan(row["p_value"])) == ("undecided", 1, True)


def test_holms_correction_on_a_worked_example():
    found = adjusted(np.array([0.01, 0.04, 0.03, 0.005, np.nan]), looks=2)
    np.testing.assert_allclose(found, [0.08, 0.18, 0.18, 0.05, np.nan])


def test_the_seeds_needed_are_the_fewest_that_decide_with_these_means_and_spreads(project):
    finals = {"a": [0.3, 0.5, 0.7], "b": [0.5, 0.7, 0.9], "c": [0.31, 0.51, 0.71]}
    needed, hopeless = (row["seeds_needed"] for row in rows(project, finals))
    with_fewer, with_these = (
        stats.ttest_ind_from_stats(0.5, 0.2, n, 0.7, 0.2, n).pvalue for n in (needed - 1, needed)
    )
    assert 2 * with_these <= 0.05 < 2 * with_fewer
    assert np.isnan(hopeless)


def test_a_seed_that_diverged_scores_0_in_the_new_columns_and_is_in_no_old_one(project):
    finals = {"a": [1, 1, *["diverged"] * 4], "b": [0.9] * 6, "c": ["diverged"] * 6}
    first, second = rows(project, finals)
    assert [first["lead"], first["difference"]] == pytest.approx([0.9 - 1 / 3, -0.1])
    assert (second["lead"], np.isnan(second["difference"])) == (pytest.approx(-1 / 3), True)
    a, b, c = project.table("summary").to_dict("records")
    scores = [1, 1, 0, 0, 0, 0]
    student = stats.ttest_1samp(scores, 0).confidence_interval()
    expected = {"final": 1, "seeds": 2, "mean": 1 / 3, "sd": np.std(scores, ddof=1), "mean_low": 0}
    expected |= {"mean_high": student.high}
    expected |= zip(
        ("success_low", "success_high"), stats.binomtest(2, 6).proportion_ci(), strict=True
    )
    assert {name: a[name] for name in expected} == pytest.approx(expected)
    assert (b["sd"], np.isnan(b["mean_low"]), c["mean"]) == (0, True, 0)


def test_solved_at_is_the_median_iteration_from_which_a_seed_stays_solved(project):
    curves = [[1, 0, 0.95, 1], [1, 1, 1, 1], [0, 0, 0, 1], [0, 1, 1, 0.9]]
    made_up(project, "seeds: 4", lambda settings: curves[settings.seed])
    assert project.table("summary").solved_at.tolist() == [3]
