import numpy as np
import pytest
from scipy import stats

from benchmarks.coverage import POPULATIONS, coverage
from dtsweep.analysis.intervals import interval


@pytest.mark.parametrize("seeds", [1, 3, 10])
def test_on_successes_and_failures_it_is_clopper_and_pearsons(seeds):
    scores = np.arange(seeds)[:, None] < np.arange(seeds + 1)
    exact = [stats.binomtest(wins, seeds).proportion_ci() for wins in range(seeds + 1)]
    np.testing.assert_allclose(np.transpose(interval(scores)), exact, atol=2e-6)


def test_on_other_scores_it_is_the_quantile_of_a_randomly_weighted_mean():
    scores = [0.1, 0.62, 0.62, 0.97]
    weights = np.random.default_rng(0).dirichlet(np.ones(5), 400_000)
    expected = (
        np.quantile(weights @ [*scores, 0], 0.025),
        np.quantile(weights @ [*scores, 1], 0.975),
    )
    np.testing.assert_allclose(np.ravel(interval(np.transpose([scores]))), expected, atol=2e-3)


@pytest.mark.parametrize("seeds", [1, 2, 3, 5, 10])
@pytest.mark.parametrize("population", POPULATIONS)
def test_it_covers_the_true_mean_at_least_95_times_in_100(population, seeds):
    assert coverage(interval, population, seeds, 4000) >= 0.95


def test_the_simulation_catches_an_interval_that_does_not():
    def student(scores):
        return stats.t.interval(0.95, 2, scores.mean(axis=0), stats.sem(scores) + 1e-12)

    assert coverage(student, "0% or 100%, 70% succeed", 3, 4000) < 0.7
