"""Which of a search's parameters mattered, by Optuna's PED-ANOVA (Watanabe et al. 2023)."""

import warnings
from collections.abc import Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.figures.search import Drawn, ranges_of
from dtsweep.store.records import Sample, Sweep
from dtsweep.store.scores import Score
from dtsweep.text.words import show

FEWEST_SAMPLES = 8
TOP_SHARE = 0.25


def importances(samples: Sequence[Drawn], sweep: Sweep) -> dict[str, float]:
    """How unlike the others the best quarter are in each parameter. The values sum to 1."""
    ranges, logs = ranges_of(sweep, samples[0][0].arm)
    ended = [each for each in samples if each[1].state in ("complete", "pruned", "diverged")]
    ranks = sorted({_standing(sample) for _, sample in ended})
    if len(ended) < FEWEST_SAMPLES or len(ranks) < 2:
        return {}
    drawn = [
        {n: v if n in ranges else show(v) for n, v in cell.values(sample.parameters).items()}
        for cell, sample in ended
    ]
    seen: dict[str, set[Any]] = {}
    for name, value in (item for values in drawn for item in values.items()):
        seen.setdefault(name, set()).add(value)
    spaces: dict[str, BaseDistribution] = {
        name: FloatDistribution(min(values), max(values), log=name in logs)
        if name in ranges
        else CategoricalDistribution(sorted(values))
        for name, values in seen.items()
    }
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize")
    study.add_trials(
        optuna.trial.create_trial(
            value=ranks.index(_standing(sample)),
            params=values,
            distributions={name: spaces[name] for name in values},
        )
        for values, (_, sample) in zip(drawn, ended, strict=True)
    )
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=TOP_SHARE)
        return optuna.importance.get_param_importances(study, evaluator=evaluator)


def importance_plot(found: dict[str, float]) -> list[Plot]:
    bars = Series("", range(len(found)), [[value] for value in found.values()], "bars")
    return [Plot("", "Importance", [bars], shares=True, ticks=list(found))] if found else []


def _standing(sample: Sample) -> tuple[int, int, Score]:
    """Scores after different numbers of epochs cannot be compared, so samples are ranked."""
    if sample.state == "diverged" or sample.score is None:
        return 0, 0, Score(0, 0)
    if sample.state == "pruned":
        return 1, max(sample.scores), sample.score
    return 2, 0, sample.score
