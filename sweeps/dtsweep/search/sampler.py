"""Optuna's samplers over our records.

A study is built anew from the stored samples for every suggestion, and the sampler is seeded by
the sample's number. So a search that was killed, or is given more samples, simply goes on.
"""

import tempfile
import warnings
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from dtcore.files import replacing
from dtsweep.search.space import Parameter
from dtsweep.search.studies import Study, sample_of
from dtsweep.store.identity import digest
from dtsweep.store.records import Cell, Score
from dtsweep.store.store import Store
from dtsweep.words import show

# TPE returns to its favourite in a discrete space, so after a few repeats the draw is random.
GUIDED_ATTEMPTS, ATTEMPTS = 3, 1000
DIVERGED_VALUE = -1.0
RANDOM_SAMPLES = 10
"""TPE draws at random until this many samples have ended."""

optuna.logging.set_verbosity(optuna.logging.ERROR)


def suggest(study: Study, samples: Sequence[Cell], number: int) -> Cell | None:
    """A sample that can run and that the study has not had, or None if the space has no more."""
    tried = {tuple(cell.runs.values()) for cell in samples}
    history = [_as_trial(study, cell) for cell in samples]
    for attempt in range(ATTEMPTS):
        seed = int(digest([study.search.seed, number, attempt]), 36) % 2**32
        guided = study.search.sampler == "tpe" and attempt < GUIDED_ATTEMPTS
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            sampler = (
                optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_SAMPLES)
                if guided
                else optuna.samplers.RandomSampler(seed=seed)
            )
            rebuilt = optuna.create_study(direction="maximize", sampler=sampler)
            rebuilt.add_trials(history if guided else [])
            trial = rebuilt.ask()
            drawn = study.space.draw(study.blueprint, partial(_ask, trial))
        if not study.refusal(drawn):
            cell = study.sample(number, drawn)
            if tuple(cell.runs.values()) not in tried:
                return cell
    return None


def export_studies(studies: Sequence[Study], sweep: str, store: Store) -> None:
    """Write the SQLite file that optuna-dashboard opens."""
    with tempfile.TemporaryDirectory() as folder:  # SQLite's locks are unsafe on a shared mount.
        database = Path(folder) / "optuna.db"
        storage = optuna.storages.RDBStorage(f"sqlite:///{database}")
        for study in studies:
            name = f"{sweep}: {study.template.place}"
            exported = optuna.create_study(storage=storage, study_name=name, direction="maximize")
            exported.add_trials(_as_trial(study, cell) for cell in store.samples(sweep, study.id))
        storage.engine.dispose()
        with replacing(store.optuna_file(sweep)) as file:
            file.write(database.read_bytes())


def _ask(trial: optuna.Trial, parameter: Parameter) -> Any:
    name = parameter.name
    if parameter.distribution == "choice":
        by_label = {show(value): value for value in parameter.values}
        return by_label[trial.suggest_categorical(name, list(by_label))]
    low, high = parameter.values
    if parameter.distribution == "int":
        return trial.suggest_int(name, low, high)
    drawn = trial.suggest_float(name, low, high, log=parameter.distribution == "log_uniform")
    return min(max(float(f"{drawn:.4g}"), low), high)  # Short enough to read and to type.


def _distribution(parameter: Parameter) -> BaseDistribution:
    if parameter.distribution == "choice":
        return CategoricalDistribution([show(value) for value in parameter.values])
    low, high = parameter.values
    if parameter.distribution == "int":
        return IntDistribution(low, high)
    return FloatDistribution(low, high, log=parameter.distribution == "log_uniform")


def _value(score: Score) -> float:
    """One number in the scores' order: the second term is less than one example is worth."""
    return score.accuracy + 1e-7 * score.position_accuracy


def _as_trial(study: Study, cell: Cell) -> FrozenTrial:
    sample = sample_of(cell)
    drawn = [each for each in study.space.parameters if each.name in sample.parameters]
    values = cell.values(sample.parameters)
    steps = {epochs: _value(score) for epochs, score in sample.scores.items()}
    state = {
        "running": TrialState.RUNNING,
        "complete": TrialState.COMPLETE,
        "pruned": TrialState.PRUNED,
        # TPE ranks complete trials first, then pruned ones by how far they got.
        "diverged": TrialState.PRUNED,
        "failed": TrialState.FAIL,
    }[sample.state]
    return optuna.trial.create_trial(
        state=state,
        value=steps[max(steps)] if sample.state == "complete" else None,
        params={
            p.name: show(values[p.name]) if p.distribution == "choice" else values[p.name]
            for p in drawn
        },
        distributions={each.name: _distribution(each) for each in drawn},
        intermediate_values={0: DIVERGED_VALUE} if sample.state == "diverged" else steps,
        user_attrs={
            "sample": sample.number,
            "state": sample.state,
            "runs": list(cell.runs.values()),
        },
    )
