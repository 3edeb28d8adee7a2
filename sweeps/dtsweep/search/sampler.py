"""Optuna's samplers over our records.

A study is built anew from the stored samples for every suggestion, and the sampler is seeded by
the sample's number. So a search that was killed, or is given more samples, simply goes on.
"""

import itertools
import math
import sqlite3
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from dtcore.files import replacing
from dtsweep.search.space import Parameter, Space
from dtsweep.search.studies import Study
from dtsweep.store.ids import digest
from dtsweep.store.records import Candidate, Sample
from dtsweep.store.scores import Score
from dtsweep.store.store import Store
from dtsweep.text.words import show

# TPE returns to its favourite in a discrete space, so after a few repeats the draw is random.
GUIDED_ATTEMPTS, ATTEMPTS = 3, 1000
RANDOM_SAMPLES = 10
"""TPE draws at random until this many samples have ended."""

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Tried(NamedTuple):
    drawn: Mapping[str, Any]
    sample: Sample


def suggest(study: Study, samples: Sequence[Candidate], number: int) -> Candidate | None:
    """A sample that can run and that the study has not had, or None if the space has no more."""
    had = {tuple(cell.runs.values()) for cell in samples}
    for drawn in proposals(study, list(map(_tried, samples)), number):
        if not study.refusal(drawn):
            cell = study.sample(number, drawn)
            if tuple(cell.runs.values()) not in had:
                return cell
    return None


def proposals(study: Study, tried: Sequence[Tried], number: int) -> Iterator[dict[str, Any]]:
    """Draws for one sample, from the most wanted on."""
    own = number - sum(not each.sample.is_own for each in tried)
    if own < len(study.guesses):
        guess = study.guesses[own]
        draws = itertools.islice(_draws(study, tried, number, guess), ATTEMPTS // 10)
        yield from (drawn for drawn in draws if guess.items() <= drawn.items())
    seen = []
    for drawn in _draws(study, tried, number, {}):
        if drawn not in seen:
            seen.append(drawn)
            yield drawn
        if len(seen) == study.space.size:
            return


def _draws(
    study: Study, tried: Sequence[Tried], number: int, guess: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    search = study.search
    history = [_as_trial(study, each) for each in tried] if search.sampler == "tpe" else []
    for attempt in range(ATTEMPTS):
        seed = int(digest([search.seed, number, attempt]), 36) % 2**32
        guided = search.sampler == "tpe" and attempt < GUIDED_ATTEMPTS
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            sampler = (
                optuna.samplers.TPESampler(seed=seed, n_startup_trials=RANDOM_SAMPLES)
                if guided
                else optuna.samplers.RandomSampler(seed=seed)
            )
            rebuilt = optuna.create_study(directions=_directions(study), sampler=sampler)
            rebuilt.add_trials(history if guided else [])
            drawn = study.space.draw(partial(_ask, rebuilt.ask(), study.space, guess))
        yield drawn


def export_studies(studies: Sequence[Study], sweep: str, store: Store) -> None:
    """Write the SQLite file that optuna-dashboard opens."""
    storage, database = _in_memory()  # SQLite's locks are unsafe on a shared mount.
    for earlier in optuna.get_all_study_names(storage):
        optuna.delete_study(study_name=earlier, storage=storage)
    database.execute("VACUUM")  # No trace of another sweep may stay.
    for study in studies:
        name = f"{sweep}: {study.template.place}"
        exported = optuna.create_study(
            storage=storage, study_name=name, directions=_directions(study)
        )
        for cell in store.samples(sweep, study.id):
            exported.add_trial(_as_trial(study, _tried(cell), runs=list(cell.runs.values())))
    with replacing(store.optuna_file(sweep)) as file:
        file.write(database.serialize())


@cache
def _in_memory() -> tuple[optuna.storages.RDBStorage, sqlite3.Connection]:
    """One for the process, because it takes a second to set up."""
    database = sqlite3.connect(":memory:")
    options = {"creator": lambda: database}
    return optuna.storages.RDBStorage("sqlite://", engine_kwargs=options), database


def _ask(trial: optuna.Trial, space: Space, guess: Mapping[str, Any], parameter: Parameter) -> Any:
    if parameter.name in guess and guess[parameter.name] in parameter:
        return guess[parameter.name]
    name = space.label(parameter)
    if parameter.distribution == "choice":
        by_label = {show(value): value for value in parameter.values}
        return by_label[trial.suggest_categorical(name, list(by_label))]
    low, high = parameter.values
    if parameter.distribution == "int":
        return trial.suggest_int(name, low, high, step=parameter.step, log=parameter.log)
    drawn = trial.suggest_float(name, low, high, log=parameter.distribution == "log_uniform")
    # Short enough to read and to type, but with a hundred values or more even in a narrow range.
    digits = max(4, 3 + math.ceil(math.log10(max(abs(low), abs(high)) / (high - low)) - 1e-9))
    return min(max(float(f"{drawn:.{digits}g}"), low), high)


def _distribution(parameter: Parameter) -> BaseDistribution:
    if parameter.distribution == "choice":
        return CategoricalDistribution([show(value) for value in parameter.values])
    low, high = parameter.values
    if parameter.distribution == "int":
        return IntDistribution(low, high, log=parameter.log, step=parameter.step)
    return FloatDistribution(low, high, log=parameter.distribution == "log_uniform")


def _directions(study: Study) -> list[Any]:
    first = "minimize" if study.search.objective.metric == "solved_at" else "maximize"
    return [first, "minimize"] if study.search.cost else [first]


def _value(score: Score) -> float:
    """One number in the scores' order: each further term is worth far less than the one before."""
    ties = (score.mean_accuracy or 0) + 1e-6 * score.position_accuracy
    return score.value + 1e-7 * (ties if score.solved_at is None else -ties)


def _tried(cell: Candidate) -> Tried:
    return Tried(cell.values(cell.sample.parameters), cell.sample)


def _as_trial(study: Study, tried: Tried, **attributes: Any) -> FrozenTrial:
    (drawn, sample), costed = tried, bool(study.search.cost)
    ranges = {study.space.label(each): each for each in study.space.used_for(drawn)}
    steps = {epochs: _value(score) for epochs, score in sample.scores.items()}
    values = None
    if sample.state == "complete" and (score := sample.score):
        values = [score.value, score.cost or 0] if costed else [_value(score)]
    if sample.state == "diverged":  # TPE ranks pruned trials last, by how far they got.
        steps = {0: -1.0}
    states = {
        "running": TrialState.RUNNING,
        "complete": TrialState.COMPLETE,
        "failed": TrialState.FAIL,
    }
    return optuna.trial.create_trial(
        state=states.get(sample.state, TrialState.PRUNED),
        values=values,
        params={
            label: show(drawn[p.name]) if p.distribution == "choice" else drawn[p.name]
            for label, p in ranges.items()
        },
        distributions={label: _distribution(each) for label, each in ranges.items()},
        intermediate_values={} if costed else steps,  # Optuna has none with two objectives.
        user_attrs={"sample": sample.number, "state": sample.state, **attributes},
    )
