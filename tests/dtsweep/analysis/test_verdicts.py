"""The columns that decide, against scipy's tests on the seeds themselves."""

import warnings

import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import POPULATIONS, share_called, share_called_on_advice
from dtsweep.analysis.verdicts import Spread, adjusted, p_value
from tests.dtsweep.made_up import made_up, with_finals


def rows(project, finals):
    with_finals(project, finals)
    return project.table("comparisons").to_dict("records")


def by_coin_flips(t, one, other):
    """Compute the coin flips' p-value slowly, with scipy's t on the seeds of every outcome."""
    biases = np.linspace(0, 1, 1001)
    total = np.zeros_like(biases)
    for heads, other_heads in np.ndindex(one + 1, other + 1):
        sides = np.arange(one) < heads, np.arange(other) < other_heads
        with warnings.catch_warnings(action="ignore"):
            size = abs(stats.ttest_ind(*(side.astype(float) for side in sides)).statistic)
        if size >= abs(t) - 1e-9:
            chance = stats.binom.pmf(heads, one, biases)
            total += chance * stats.binom.pmf(other_heads, other, biases)
    return total.max()


@pytest.mark.parametrize(
    ("one", "other"), [([1] * 6 + [0] * 2, [1] * 2 + [0] * 6), ([1] * 3, [1] * 2 + [0] * 9)]
)
def test_seeds_that_score_all_or_nothing_get_the_coin_flips_chance(one, other):
    t = stats.ttest_ind_from_stats(*Spread.of(one), *Spread.of(other))
    p = p_value(Spread.of(one), Spread.of(other))
    assert t.pvalue < p == pytest.approx(by_coin_flips(t.statistic, len(one), len(other)), 1e-3)


@pytest.mark.parametrize(
    ("finals", "text", "verdict"),
    [
        ({"a": [1] * 2, "b": [0.99] * 2}, "", "both_solve"),
        ({"a": [1] * 9, "b": [1] * 9}, "", "both_solve"),
        ({"a": [0, "diverged"], "b": [0.02, 0]}, "", "neither_solves"),
        ({"a": [1], "b": [1]}, "", "undecided"),
        ({"a": [0.2, 0.5, 0.8], "b": [0.8, 0.2, 0.5]}, "", "undecided"),
        ({"a": [0.5] * 4, "b": [0.5] * 4}, "", "undecided"),
        ({"a": [0.5] * 5, "b": [0.51] * 5}, "", "tied"),
        ({"a": [0.5] * 5, "b": [0.51] * 5}, "report: {margin: 0.005}", "better"),
    ],
)
def test_a_tie_needs_five_seeds_and_an_interval_within_the_margin(project, finals, text, verdict):
    with_finals(project, finals, text)
    assert project.table("comparisons").verdict.tolist() == [verdict]


@pytest.mark.parametrize(("score", "sign"), [(1, 1), (0, -1)])
def test_seeds_that_all_end_alike_leave_room_for_an_outcome_that_they_missed(project, score, sign):
    (row,) = rows(project, {"a": [score] * 8, "b": [score] * 4 + ["new"] * 4})
    of_four, of_eight = (
        stats.binomtest(0, seeds, alternative="less").proportion_ci().high for seeds in (4, 8)
    )
    assert [row["lead_low"], row["lead_high"]] == pytest.approx(
        sorted([-sign * of_four, sign * of_eight])
    )
    assert np.isnan(row["seeds_needed"])


def test_how_soon_is_judged_only_where_every_seed_of_both_solves_the_test(project):
    at = {4: [10, 11, 12, 13], 5: [40, 41, 42, 50], 6: [9, 12, 10, 14], 7: [1, 1, 1, 99]}
    grid = "grid: {epochs: [4, 5, 6, 7]}\nseeds: 4"
    made_up(project, grid, lambda s: [int(n >= at[s.epochs][s.seed]) for n in range(1, 61)])
    assert project.table("comparisons").solved_verdict.fillna("").tolist() == [
        "later",
        "undecided",
        "",
    ]


@pytest.mark.parametrize("population", ["0% or 100%, half succeed", "anywhere"])
def test_following_every_printed_command_keeps_false_winners_rare(population):
    assert 0.02 < share_called_on_advice(POPULATIONS[population], 3, 1, sweeps=8000) <= 0.07


@pytest.mark.parametrize(
    ("text", "needed"),
    [
        ("grid: {alpha: [0, 1]}\nseeds: 2", 3),
        ("grid: {alpha: [0, 1]}\nseeds: 3", None),
        ("grid: {alpha: [0, 0.5, 1]}\nseeds: 3", 4),
        ("grid: {alpha: [0, 1]}\nseeds: {start: 2, most: 3}", 4),
        ("seeds: 1", None),
    ],
)
def test_plan_says_when_not_even_a_perfect_split_would_get_a_verdict(project, text, needed):
    made_up(project, text, lambda settings: [float(settings.alpha > 0)])
    said = project.cli("plan", "spec.yaml").out
    assert f"needs at least {needed}." in said if needed else "no cell can be called" not in said
    assert set(project.table("comparisons").verdict) <= {"undecided" if needed else "better"}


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
    draw = POPULATIONS[population]
    assert share_called(draw, draw, *seeds, comparisons=19, sweeps=1500) < 0.07


@pytest.mark.parametrize("size", [3, 9])
def test_a_row_has_welchs_interval_and_the_largest_of_the_three_chances(project, size):
    """The pooled test gives the larger p where the side with more seeds has the wider spread."""
    wide, tight = np.linspace(0.1, 0.7, size).tolist(), np.linspace(0.6, 0.7, 12 - size).tolist()
    (row,) = rows(project, {"a": wide + ["new"] * (9 - size), "b": tight + ["new"] * (size - 3)})
    welch, pooled = (stats.ttest_ind(tight, wide, equal_var=pool) for pool in (False, True))
    assert (pooled.pvalue > welch.pvalue) == (size == 9)
    coins = by_coin_flips(pooled.statistic, size, 12 - size)
    assert row["p_value"] == pytest.approx(max(welch.pvalue, pooled.pvalue, coins), rel=1e-3)
    low, high = welch.confidence_interval()  # The test's 1,000 examples widen it a little.
    assert low - 0.01 < row["lead_low"] <= low < high <= row["lead_high"] < high + 0.01


def test_without_spread_a_difference_has_the_coin_flips_chance_and_none_has_1(project):
    table = rows(project, {"a": [0.1] * 4, "b": [0.3] * 4, "c": [0.1] * 3 + ["failed"]})
    assert [(row["p_value"], row["p_adjusted"]) for row in table] == [(1 / 128, 1 / 64), (1, 1)]
    assert [row["verdict"] for row in table] == ["better", "undecided"]


def test_one_seed_gets_no_verdict(project):
    (row,) = rows(project, {"a": [0] * 9, "b": [1] + ["failed"] * 8})
    assert (row["verdict"], row["lead"], np.isnan(row["p_value"])) == ("undecided", 1, True)


def test_holms_correction_on_a_worked_example():
    corrected = adjusted(np.array([0.01, 0.04, 0.03, 0.005, np.nan]), looks=2)
    np.testing.assert_allclose(corrected, [0.08, 0.18, 0.18, 0.05, np.nan])


def test_the_seeds_needed_are_the_fewest_that_decide_with_these_means_and_spreads(project):
    finals = {"a": [0.3, 0.5, 0.7], "b": [0.5, 0.7, 0.9], "c": [0.31, 0.51, 0.71]}
    with_finals(project, finals, evaluate="{data: 9, examples: 50000}")
    needed, hopeless = project.table("comparisons").seeds_needed
    with_fewer, with_these = (
        stats.ttest_ind_from_stats(0.5, 0.2, n, 0.7, 0.2, n).pvalue for n in (needed - 1, needed)
    )
    assert 2 * with_these <= 0.05 < 2 * with_fewer
    assert np.isnan(hopeless)


def test_a_seed_that_diverged_scores_0(project):
    finals = {"a": [1, 1, *["diverged"] * 4], "b": [0.9] * 6, "c": ["diverged"] * 6}
    first, second = rows(project, finals)
    assert [first["lead"], second["lead"]] == pytest.approx([0.9 - 1 / 3, -1 / 3])
    a, b, c = project.table("summary").to_dict("records")
    scores = [1, 1, 0, 0, 0, 0]
    student = stats.ttest_1samp(scores, 0).confidence_interval()
    expected = {
        "peak": 1 / 3,
        "seeds": 2,
        "mean": 1 / 3,
        "sd": np.std(scores, ddof=1),
        "mean_low": 0,
    }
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
