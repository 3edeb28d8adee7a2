"""Optuna's and Syne Tune's searches, each with the defaults of its manual, one trial at a time.

None of them plans by its budget, so one search is read at each budget in turn. Its choice is then
the trial with the best last score, among those that have trained the longest.
"""

import logging
import math
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import optuna

from benchmarks.replays.table import Table

Epochs = Iterator[tuple[int, int, float]]
"""For each epoch that a search trains: the point, the epochs that it has done, and its score."""


def search(
    method: Callable[[Table], Epochs], file: Path, replay: int, budgets: Sequence[int]
) -> list[int | None]:
    table = Table(file, replay)
    epochs, spent, chosen = method(table), 0, []
    latest: dict[int, tuple[int, float]] = {}
    for trainings in budgets:
        while spent < trainings * table.epochs and (epoch := next(epochs, None)):
            point, done, score = epoch
            latest[point], spent = (done, score), spent + 1
            if math.isnan(score):
                del latest[point]
        chosen.append(max(latest, key=latest.__getitem__, default=None))
    return chosen


def tpe_with_hyperband(table: Table) -> Epochs:
    pruner = optuna.pruners.HyperbandPruner(min_resource=1, max_resource=table.epochs)
    return _optuna(table, optuna.samplers.TPESampler(seed=table.replay), pruner)


def tpe_with_halving(table: Table) -> Epochs:
    pruner = optuna.pruners.SuccessiveHalvingPruner()
    return _optuna(table, optuna.samplers.TPESampler(seed=table.replay), pruner)


def gaussian_process(table: Table) -> Epochs:
    """It learns only from complete trials, so it has no pruner."""
    sampler = optuna.samplers.GPSampler(seed=table.replay, deterministic_objective=table.seeds == 1)
    return _optuna(table, sampler, optuna.pruners.NopPruner())


def _optuna(table: Table, sampler: Any, pruner: Any) -> Epochs:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    name = f"replay {table.replay}"  # Hyperband assigns its brackets by the study's name.
    study = optuna.create_study(
        study_name=name, direction="maximize", sampler=sampler, pruner=pruner
    )
    while True:
        trial = study.ask()
        proposed: list[float] = [
            trial.suggest_categorical(f"x{n}", [*range(count)])
            if count
            else trial.suggest_float(f"x{n}", 0, 1)
            for n, count in enumerate(table.choices)
        ]
        if (point := table.take_nearest(proposed)) is None:
            return
        for done, score in enumerate(table.curves[point, 0].tolist(), 1):
            yield point, done, score
            if math.isnan(score) or done == table.epochs:
                study.tell(trial, table.worst if math.isnan(score) else score)
                break
            trial.report(score, done)
            if trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break


def syne_tune(table: Table) -> Epochs:
    """ASHA with conformal quantile regression (Salinas et al. 2023), which its manual advises."""
    from syne_tune.backend.trial_status import Trial
    from syne_tune.config_space import choice, uniform
    from syne_tune.optimizer.baselines import ASHACQR

    logging.getLogger("syne_tune").setLevel(logging.ERROR)
    space = {
        f"x{n}": choice([*range(count)]) if count else uniform(0, 1)
        for n, count in enumerate(table.choices)
    }
    scheduler = ASHACQR(
        space, "score", "epoch", table.epochs, do_minimize=False, random_seed=table.replay
    )
    for number in range(len(table.points)):
        config = scheduler.suggest().config
        point = table.take_nearest([config[name] for name in space])
        assert point is not None
        trial = Trial(number, config, datetime.now(UTC))
        scheduler.on_trial_add(trial)
        for done, score in enumerate(table.curves[point, 0].tolist(), 1):
            yield point, done, score
            result = {"score": table.worst if math.isnan(score) else score, "epoch": done}
            goes_on = scheduler.on_trial_result(trial, result) == "CONTINUE"
            if done == table.epochs:
                scheduler.on_trial_complete(trial, result)
            elif math.isnan(score) or not goes_on:
                scheduler.on_trial_remove(trial)
                break
