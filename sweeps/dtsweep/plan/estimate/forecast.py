"""How long a plan's remaining work will take on this machine."""

import heapq
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from dtcore.config import Settings
from dtsweep.jobs.backlog import jobs_for
from dtsweep.jobs.more_epochs import planned_starts
from dtsweep.plan.estimate.cost import Timing, epoch_cost, evaluation_cost
from dtsweep.plan.make_plan import Plan
from dtsweep.search import pruning
from dtsweep.search.studies import Study
from dtsweep.store.catalog import Catalog
from dtsweep.store.records import Candidate, Measurement, Resources
from dtsweep.store.status import Trial
from dtsweep.store.store import Store

START_SECONDS = 15
"""For Ray and its first workers, which import torch."""
RECENT_RUNS = 200


@dataclass(frozen=True)
class Work:
    settings: Settings
    resources: Resources
    epochs: float
    tests: tuple[Measurement, ...]
    times: float = 1
    """How often the tests are expected to be made."""

    @property
    def multiplications(self) -> float:
        """Counting them takes seconds, so it waits until there is a timing to use them with."""
        plain = replace(self.settings, seed=0, init_from=None)
        return self.epochs * _epoch_cost(plain) + self.times * _tests_cost(plain, self.tests)


_epoch_cost = lru_cache(maxsize=4096)(epoch_cost)


@lru_cache(maxsize=4096)
def _tests_cost(settings: Settings, wanted: tuple[Measurement, ...]) -> float:
    return sum(evaluation_cost(settings, each) for each in wanted)


@dataclass(frozen=True)
class Estimate:
    seconds: float
    trial_seconds: float
    at_once: int


def epochs_left(trials: Sequence[Trial], store: Store, catalog: Catalog) -> dict[str, int]:
    """For each run with work to do. One that goes on from a shorter run trains only the rest.

    One that has passed an epoch which it is to keep is trained again up to that.
    """
    jobs, done = jobs_for(trials), {trial.run_id: trial.epochs_done for trial in trials}
    starts = {key: start.epochs for key, start in planned_starts(jobs, store, catalog).items()}
    runs = (run for job in jobs for run in job.runs.items())
    left = {key: settings.epochs - max(done[key], starts.get(key, 0)) for key, settings in runs}
    for job in jobs:
        for key in job.runs:
            passed = (n for n in {*job.keep_epochs, *job.epochs_read(key)} if n <= done[key])
            left[key] += max((n for n in passed if not store.run(key).kept(n).exists()), default=0)
    return left


def remaining_work(
    plan: Plan, trials: Sequence[Trial], store: Store, catalog: Catalog
) -> list[Work]:
    """The work that `trials` lack, and for a search that of samples drawn at random."""
    left, work = epochs_left(trials, store, catalog), []
    for job in jobs_for(trials):
        ((run_id, settings),) = job.runs.items()
        work.append(Work(settings, job.resources, left[run_id], job.measurements))
    for study in plan.chosen_studies:
        work += _expected(study, store.samples(plan.sweep.name, study.id))
    return work


def earlier_timings(store: Store, work: Sequence[Work]) -> list[Timing]:
    """The speeds of recent runs. Runs of users' classes count only if the work has the same."""
    codes = {each.settings.code for each in work}
    return [
        Timing(
            record.settings,
            record.segments[-1].threads,
            record.segments[-1].device,
            record.seconds / (len(record.history) * epoch_cost(record.settings)),
        )
        for folder in store.recent_runs(RECENT_RUNS)
        if (record := folder.record()) and record.state != "diverged" and not record.origin
        if record.settings.code in codes | {""}
    ]


def estimate(work: Sequence[Work], timings: Sequence[Timing], cpus: int) -> Estimate | None:
    """The time for `work`, or None if some of it has no timing. GPU trials share one card."""
    nearest: dict[tuple[object, ...], Timing] = {}
    seconds, slots = [], []
    for each in work:
        settings, resources = each.settings, each.resources
        if (key := (*shape(settings), resources)) not in nearest:
            usable = [
                timing
                for timing in timings
                if timing.settings.problem == settings.problem
                and (resources.gpu != 0 or timing.device == "cpu")
                and timing.stands_for(settings)
            ]
            if not usable:
                return None
            nearest[key] = min(
                usable, key=lambda timing: timing.distance(settings, resources.threads)
            )
        seconds.append(each.multiplications * nearest[key].seconds)
        share = 1.0 if resources.gpu == "auto" else resources.gpu
        by_cpu = max(1, int(cpus / resources.cpu))
        slots.append(by_cpu if nearest[key].device == "cpu" else min(by_cpu, int(1 / share)))

    free_at = [0.0] * min(slots)
    for length in seconds:
        heapq.heapreplace(free_at, free_at[0] + length)
    return Estimate(START_SECONDS + max(free_at), sum(seconds), min(len(free_at), len(work)))


def shape(settings: Settings) -> tuple[object, ...]:
    """Settings that agree in this run at the same speed."""
    size = (settings.train_data, settings.width, settings.patch_size, settings.batch_size)
    kind = (settings.model, settings.halting, settings.group_norm, settings.precision)
    return (settings.problem, *size, *kind, settings.alpha == 1)


def _expected(study: Study, samples: Sequence[Candidate]) -> Iterator[Work]:
    """The samples to come and their finalists, if each were as likely to survive as any other."""
    numbers, reduction = study.numbers_left(samples), study.search.reduction
    draws, resources, drawn = random.Random(0), study.blueprint.resources, []
    for number in numbers:
        values = study.space.draw(lambda parameter: parameter.at(draws.random()))
        if study.refusal(values):
            continue
        drawn.append(cell := study.sample(number, values))
        settings = cell.settings
        chance, rivals, done, epochs, times = 1.0, number, 0, 0.0, 0.0
        for rung in (*study.rungs(settings.epochs), settings.epochs):
            epochs, times = epochs + chance * (rung - done), times + chance
            passing = pruning.places(rivals + 1, reduction) / (rivals + 1)
            chance, rivals, done = chance * passing, int(rivals * passing), rung
        yield Work(
            settings, resources, epochs * len(cell.runs), cell.objectives, times * len(cell.runs)
        )

    confirm = study.search.confirm
    for cell in drawn[: confirm.top if confirm else 1]:
        finalist = study.finalist(cell)
        own = Work(
            finalist.settings,
            resources,
            finalist.settings.epochs * bool(confirm),
            finalist.measurements,
        )
        yield from [own] * len(finalist.runs)
