"""Optuna's samplers over our records.

A study is built anew from the stored samples for every suggestion, and the sampler is seeded by
the sample's number. So a search that was killed, or is given more samples, simply goes on.
"""

import tempfile
import warnings
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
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
from dtsweep import pruning
from dtsweep.identity import digest
from dtsweep.jobs import Event, Job, JobSource
from dtsweep.records import Cell, Score
from dtsweep.space import Parameter
from dtsweep.status import trials_of
from dtsweep.store import Store
from dtsweep.studies import Study, sample_of
from dtsweep.words import show

# TPE returns to its favourite in a discrete space, so after a few repeats the draw is random.
GUIDED_ATTEMPTS, ATTEMPTS = 3, 1000
DIVERGED_VALUE = -1.0

optuna.logging.set_verbosity(optuna.logging.ERROR)


class _Progress:
    """One study's samples, and what it has yet to start."""

    def __init__(self, study: Study, sweep: str, store: Store) -> None:
        self.study, self.sweep, self.store = study, sweep, store
        self.samples = {sample_of(cell).number: cell for cell in store.samples(sweep, study.id)}
        self.unfinished = deque(n for n, cell in self.samples.items() if not self._settled(cell))
        self.active = 0
        self.upcoming = deque(_numbers_left(study, list(self.samples.values())))

    def _settled(self, cell: Cell) -> bool:
        state = sample_of(cell).state
        if state == "complete":  # Its records may have been damaged since.
            return all(trial.done for trial in trials_of([cell], self.store))
        return state in ("pruned", "diverged")

    @property
    def can_start(self) -> bool:
        below_limit = self.active < (self.study.search.concurrency or self.active + 1)
        return below_limit and bool(self.unfinished or self.upcoming)

    def start(self) -> Cell | None:
        if self.unfinished:
            return self.update(self.unfinished.popleft(), state="running")
        number = self.upcoming.popleft()
        if (cell := suggest(self.study, list(self.samples.values()), number)) is None:
            self.upcoming.clear()
            return None
        self.samples[number] = cell
        return self.update(number)

    def update(self, number: int, **changes: Any) -> Cell:
        cell = self.samples[number]
        self.samples[number] = cell = replace(cell, sample=replace(sample_of(cell), **changes))
        self.store.save_sample(self.sweep, cell)
        return cell

    def hear(self, number: int, event: Event) -> bool:
        cell = self.samples[number]
        scores, score = sample_of(cell).scores, event.score
        if score is None:  # It failed or diverged.
            self.update(number, state=event.kind)
            return False
        at_rung = event.kind == "rung"
        epochs = event.epochs_done if at_rung else cell.settings.epochs
        others = [sample_of(other).scores for other in self.samples.values() if other is not cell]
        rivals = [other[epochs] for other in others if epochs in other]
        goes_on = at_rung and pruning.survives(score, rivals, self.study.search.reduction)
        state = "running" if goes_on else "pruned" if at_rung else "complete"
        self.update(number, state=state, scores=scores | {epochs: score})
        return goes_on


class Searches(JobSource):
    """The studies of a sweep, which take turns."""

    def __init__(self, studies: Sequence[Study], sweep: str, store: Store) -> None:
        self._studies = deque(_Progress(study, sweep, store) for study in studies)
        self._running: dict[Job, tuple[_Progress, int]] = {}

    @property
    def remaining(self) -> int:
        return sum(len(each.unfinished) + len(each.upcoming) for each in self._studies)

    @property
    def exhausted(self) -> bool:
        return not self.remaining

    def take(self) -> Job | None:
        for _ in range(len(self._studies)):
            self._studies.rotate(-1)
            progress = self._studies[-1]
            if progress.can_start and (cell := progress.start()):
                job = _job(progress.study, cell)
                progress.active += 1
                self._running[job] = progress, sample_of(cell).number
                return job
        return None

    def hear(self, job: Job, event: Event) -> bool:
        if event.kind != "rung" and not event.is_last:
            return True
        progress, number = self._running[job]
        goes_on = progress.hear(number, event)
        if not goes_on:
            progress.active -= 1
            del self._running[job]
        return goes_on


def concluded(study: Study, samples: Sequence[Cell]) -> bool:
    running = any(sample_of(cell).state == "running" for cell in samples)
    return not running and not _numbers_left(study, samples)


def _numbers_left(study: Study, samples: Sequence[Cell]) -> list[int]:
    """The rest of the budget, unless the space is used up."""
    numbers = study.numbers_left(samples)
    return numbers if numbers and suggest(study, samples, numbers[0]) else []


def _job(study: Study, cell: Cell) -> Job:
    judged = max(sample_of(cell).scores, default=0)
    return Job(
        label=cell.label,
        runs={run_id: cell.settings_at(seed) for seed, run_id in cell.runs.items() if run_id},
        measurements=cell.evaluations,
        resources=study.blueprint.resources,
        rungs=tuple(rung for rung in study.rungs(cell.settings.epochs) if rung > judged),
    )


def suggest(study: Study, samples: Sequence[Cell], number: int) -> Cell | None:
    """A sample whose runs the study has not had, or None when the space has no more."""
    tried = {tuple(cell.runs.values()) for cell in samples}
    history = [_as_trial(study, cell) for cell in samples]
    for attempt in range(ATTEMPTS):
        seed = int(digest([study.search.seed, number, attempt]), 36) % 2**32
        guided = study.search.sampler == "tpe" and attempt < GUIDED_ATTEMPTS
        with warnings.catch_warnings(
            action="ignore", category=optuna.exceptions.ExperimentalWarning
        ):
            sampler = (optuna.samplers.TPESampler if guided else optuna.samplers.RandomSampler)(
                seed=seed
            )
            rebuilt = optuna.create_study(direction="maximize", sampler=sampler)
            rebuilt.add_trials(history if guided else [])
            trial = rebuilt.ask()
            cell = study.sample(number, study.space.draw(study.blueprint, partial(_ask, trial)))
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
