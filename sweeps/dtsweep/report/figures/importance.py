"""Which of a search's parameters mattered, by Optuna's PED-ANOVA (Watanabe et al. 2023)."""

import warnings
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.figures.search import Samples, ranges_of
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample, Sweep
from dtsweep.text.words import show

FEWEST_SAMPLES = 8
TOP_SHARE = 0.25


def importances(samples: Samples, sweep: Sweep) -> dict[str, float]:
    """Measure how unlike the others the best quarter are in each parameter. The sum is 1."""
    ranges, logs = ranges_of(sweep, samples[0][0].arm)
    ended = [(cell, s) for cell, s in samples if s.state in ("complete", "pruned", "diverged")]
    ranks = sorted({_standing(sample) for _, sample in ended})
    if len(ended) < FEWEST_SAMPLES or len(ranks) < 2:
        return {}
    rows = [
        {n: v if n in ranges else show(v) for n, v in cell.values(sample.parameters).items()}
        for cell, sample in ended
    ]

    def distribution(name: str) -> BaseDistribution:
        values: list[Any] = sorted({row[name] for row in rows if name in row})
        if name in ranges:
            return FloatDistribution(values[0], values[-1], log=name in logs)
        return CategoricalDistribution(values)

    distributions = {name: distribution(name) for name in set().union(*rows)}
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.trial.create_trial(
            value=ranks.index(_standing(sample)),
            params=row,
            distributions={name: distributions[name] for name in row},
        )
        for row, (_, sample) in zip(rows, ended, strict=True)
    )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=TOP_SHARE)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def importance_plot(shares: dict[str, float]) -> list[Plot]:
    bars = Series("", range(len(shares)), [[value] for value in shares.values()], "bars")
    return [Plot("", "Importance", [bars], percent=True, ticks=list(shares))] if shares else []


def _standing(sample: Sample) -> tuple[int, int, Score]:
    """Scores after different numbers of epochs cannot be compared, so samples are ranked."""
    if sample.state == "diverged" or sample.score is None:
        return 0, 0, Score(0, 0)
    if sample.state == "pruned":
        return 1, max(sample.scores), sample.score
    return 2, 0, sample.score
