import numpy as np
import pytest
from scipy import stats

from dtsweep.analysis.differences import paired, unpaired


@pytest.mark.parametrize(("ahead", "behind"), [(3, 0), (5, 0), (6, 0), (9, 3), (0, 7)])
def test_seeds_that_win_or_lose_outright_give_clopper_and_pearsons_interval(ahead, behind):
    found = paired([1] * ahead + [0] * behind, [0] * ahead + [1] * behind)
    exact = stats.binomtest(ahead, ahead + behind)
    ends = [2 * end - 1 for end in exact.proportion_ci(method="exact")]
    assert [found.low, found.high] == pytest.approx(ends, abs=1e-5)
    assert found.sign_test == pytest.approx(exact.pvalue)
    assert (found.low > 0 or found.high < 0) == (exact.pvalue < 0.05)


def test_seeds_that_are_level_count_for_neither_and_do_not_close_the_interval():
    found = paired([1, 1, 1], [1, 1, 1])
    assert (found.mean, found.ahead, found.behind, found.sign_test) == (0, 0, 0, 1)
    assert -found.low == found.high == pytest.approx(1 - 0.025 ** (1 / 3), abs=1e-5)


def test_the_unpaired_interval_is_from_the_ends_of_two_exact_ones():
    found = unpaired([1] * 9 + [0], [0] * 8)
    ours, theirs = (stats.binomtest(*n).proportion_ci(0.95**0.5) for n in ((9, 10), (0, 8)))
    ends = [ours.low - theirs.high, ours.high - theirs.low]
    assert [found.mean, found.low, found.high] == pytest.approx([0.9, *ends], abs=1e-5)


@pytest.mark.parametrize("seeds", [2, 3, 8])
def test_the_paired_interval_holds_the_true_difference_where_seeds_score_all_or_nothing(seeds):
    wins = np.arange(seeds + 1)
    chances = np.outer(stats.binom.pmf(wins, seeds, 0.9), stats.binom.pmf(wins, seeds, 0.2))
    covered = 0
    for (ours, theirs), chance in np.ndenumerate(chances):
        # Pairing the successes with each other gives the narrowest interval.
        found = paired(1.0 * (wins[1:] <= ours), 1.0 * (wins[1:] <= theirs))
        covered += chance * (found.low <= 0.7 <= found.high)
    assert covered >= 0.95
