"""Drawing samples with Optuna, and exporting studies for optuna-dashboard.

Optuna's study is rebuilt from the stored samples for every suggestion, and the sampler is seeded by
the sample's number. So a search that was killed, or is given more samples, simply goes on.
"""

import itertools
import math
import sqlite3
import tempfile
import warnings
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import closing
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.exceptions import ExperimentalWarning
from optuna.samplers import QMCSampler, RandomSampler, TPESampler
from optuna.storages import InMemoryStorage
from optuna.trial import FrozenTrial, TrialState

from dtcore.files import atomic_write
from dtsweep.search.space import Parameter, Space
from dtsweep.search.studies import Study
from dtsweep.store.ids import digest
from dtsweep.store.scores import Score
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Candidate, Sample
from dtsweep.text.words import show

ATTEMPTS = 1000
TPE_ATTEMPTS = 3
"""In a discrete space TPE keeps suggesting the same values, so further attempts are random."""
DESIGN_SAMPLES = 10
"""Until this many samples have ended, they come from a design that fills the space."""
TPE_CANDIDATES = 100

optuna.logging.set_verbosity(optuna.logging.ERROR)


class Tried(NamedTuple):
    """A sample with the values that were drawn for it."""

    drawn: Mapping[str, Any]
    sample: Sample


class Sampler:
    def __init__(self, study: Study) -> None:
        self.study = study
        self._trials: dict[int, tuple[Sample, FrozenTrial]] = {}
        """Each sample as a trial of Optuna's, which is kept until the sample changes."""

    def suggest(self, samples: Sequence[Candidate], number: int) -> Candidate | None:
        """Draw a new sample that can run, or return None if the space has no more."""
        tried_runs = {tuple(cell.first_runs.values()) for cell in samples}
        for drawn in self.proposals(list(map(_tried, samples)), number):
            if not self.study.refusal(drawn):
                cell = self.study.sample(number, drawn)
                if tuple(cell.runs.values()) not in tried_runs:
                    return cell
        return None

    def proposals(self, tried: Sequence[Tried], number: int) -> Iterator[dict[str, Any]]:
        """Yield values to try for one sample: first its guess from `start`, then other draws."""
        study = self.study
        index = number - len(study.remembered)
        if index < len(study.guesses):
            guess = study.guesses[index]
            guessed = itertools.islice(self._draws(tried, number, guess), ATTEMPTS // 10)
            yield from (drawn for drawn in guessed if guess.items() <= drawn.items())
        draws = self._draws(tried, number, {})
        if study.search.sampler == "tpe" and not _tpe_can_learn(tried):
            draws = itertools.chain(
                [_design_point(study, max(0, index - len(study.guesses)))], draws
            )
        proposed = []
        for drawn in draws:
            if drawn not in proposed:
                proposed.append(drawn)
                yield drawn
            if len(proposed) == study.space.size:
                return

    def _draws(
        self, tried: Sequence[Tried], number: int, guess: Mapping[str, Any]
    ) -> Iterator[dict[str, Any]]:
        study = self.study
        uses_tpe = study.search.sampler == "tpe" and _tpe_can_learn(tried)
        for attempt in range(ATTEMPTS):
            seed = int(digest([study.search.seed, number, attempt]), 36) % 2**32
            with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
                if uses_tpe and attempt < TPE_ATTEMPTS:
                    rebuilt = optuna.create_study(
                        storage=_StorageWithHistory(list(map(self._trial, tried))),
                        sampler=TPESampler(
                            seed=seed, n_startup_trials=0, n_ei_candidates=TPE_CANDIDATES
                        ),
                        directions=_directions(study),
                    )
                else:
                    rebuilt = optuna.create_study(sampler=RandomSampler(seed=seed))
                drawn = study.space.draw(partial(_ask, rebuilt.ask(), study.space, guess))
            yield drawn

    def _trial(self, tried: Tried) -> FrozenTrial:
        number = tried.sample.number
        if number not in self._trials or self._trials[number][0] is not tried.sample:
            trial = _as_trial(self.study, tried)
            trial.number = number + 1  # The trial that is being drawn has the number 0.
            self._trials[number] = tried.sample, trial
        return self._trials[number][1]


class _StorageWithHistory(InMemoryStorage):
    """Shows a sampler the earlier trials. `add_trials` would copy them, which takes far longer."""

    def __init__(self, history: list[FrozenTrial]) -> None:
        super().__init__()
        self._history = history

    def get_all_trials(
        self, study_id: int, deepcopy: bool = True, states: Container[TrialState] | None = None
    ) -> list[FrozenTrial]:
        earlier = [trial for trial in self._history if states is None or trial.state in states]
        return earlier + super().get_all_trials(study_id, deepcopy, states)


def _tpe_can_learn(tried: Sequence[Tried]) -> bool:
    return sum(sample.state not in ("running", "failed") for _, sample in tried) >= DESIGN_SAMPLES


def _design_point(study: Study, index: int) -> dict[str, Any]:
    """Return a point of a scrambled Sobol sequence, whose first few are spread along every axis."""
    axes: dict[str, BaseDistribution] = dict.fromkeys(study.space.ranges, FloatDistribution(0, 1))
    if not axes:
        return {}
    with warnings.catch_warnings(action="ignore"):
        sampler = QMCSampler(scramble=True, seed=study.search.seed)
        design = optuna.create_study(sampler=sampler)
        trial = optuna.trial.create_trial(state=TrialState.RUNNING)
        for _ in range(index + 1):
            point = sampler.sample_relative(design, trial, axes)
    return study.space.draw(lambda p: _rounded(p.at(min(point[p.name], 1 - 1e-12)), p))


def export_studies(studies: Sequence[Study], sweep: str, store: Store) -> None:
    """Write the SQLite file that optuna-dashboard opens."""
    storage, database = _in_memory_storage()  # SQLite's locks are unsafe on a shared mount.
    for earlier in optuna.get_all_study_names(storage):
        optuna.delete_study(study_name=earlier, storage=storage)
    database.execute("VACUUM")  # The file must hold no trace of the deleted studies.
    for study in studies:
        name, directions = f"{sweep}: {study.template.place}", _directions(study)
        exported = optuna.create_study(storage=storage, study_name=name, directions=directions)
        for cell in store.samples(sweep, study.id):
            exported.add_trial(_as_trial(study, _tried(cell), runs=list(cell.runs.values())))
    # Some builds of SQLite cannot serialize, and it cannot lock a file on some shared disks.
    with tempfile.TemporaryDirectory() as folder, atomic_write(store.optuna_file(sweep)) as file:
        with closing(sqlite3.connect(copy := Path(folder, "copy.db"))) as backup:
            database.backup(backup)
        file.write(copy.read_bytes())


@cache
def _in_memory_storage() -> tuple[optuna.storages.RDBStorage, sqlite3.Connection]:
    """Make the storage only once in a process, because it takes a second to set up."""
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
    is_log = parameter.distribution == "log_uniform"
    return _rounded(trial.suggest_float(name, low, high, log=is_log), parameter)


def _rounded(drawn: Any, parameter: Parameter) -> Any:
    """Round a real number to few digits, but leave a hundred values even in a narrow range."""
    if parameter.distribution in ("choice", "int"):
        return drawn
    low, high = parameter.values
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


def _as_number(score: Score) -> float:
    """Return a number that sorts as scores do. Each tie-breaker weighs far less than the last."""
    ties = (score.mean_accuracy or 0) + 1e-6 * score.position_accuracy
    return score.value + 1e-7 * (ties if score.solved_at is None else -ties)


def _tried(cell: Candidate) -> Tried:
    return Tried(cell.drawn, cell.sample)


def _as_trial(study: Study, tried: Tried, **attributes: Any) -> FrozenTrial:
    drawn, sample = tried
    ranges = {study.space.label(parameter): parameter for parameter in study.space.used_for(drawn)}
    steps = {epochs: _as_number(score) for epochs, score in sample.scores.items()}
    values = None
    if sample.state == "complete" and (score := sample.score):
        values = [score.value, score.cost or 0] if study.search.cost else [_as_number(score)]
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
        distributions={label: _distribution(parameter) for label, parameter in ranges.items()},
        intermediate_values={} if study.search.cost else steps,  # Optuna needs one objective.
        user_attrs={"sample": sample.number, "state": sample.state, **attributes},
    )
