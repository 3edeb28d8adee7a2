"""Estimate how long a plan's remaining work will take: its FLOPs, at the speed of timed runs."""

import heapq
import math
from collections.abc import Sequence
from dataclasses import dataclass

from dtcore.config import Settings
from dtcore.problems import problem_of
from dtsweep.jobs.backlog import jobs_for
from dtsweep.jobs.more_epochs import planned_starts
from dtsweep.plan.estimate.cost import epoch_flops, flops_per_position
from dtsweep.plan.estimate.work import Work
from dtsweep.store.catalog import Catalog
from dtsweep.store.status import Trial
from dtsweep.store.store import Store

START_SECONDS = 15
"""The time to start Ray and its first workers, which import torch."""
RECENT_RUNS = 200
LARGE_STEP_FLOPS = 4e8
"""From this many FLOPs in one step on a batch, the time goes on arithmetic and not on calls."""
SIMILAR_WITHIN = 4
"""Small nets run at about the same speed if their FLOPs are within this factor."""


@dataclass(frozen=True)
class Timing:
    """The speed at which a net with these settings trained."""

    settings: Settings
    threads: int
    device: str
    seconds_per_flop: float
    is_from_this_plan: bool = False
    """Whether `--measure` timed it, as opposed to its being an earlier run."""

    def applies_to(self, work: Work) -> bool:
        """Tell whether it says anything of the work's speed. A tiny net's does not of a large."""
        needs_cpu = work.resources.gpu == 0
        if self.settings.problem != work.settings.problem or (needs_cpu and self.device != "cpu"):
            return False
        small, large = sorted(map(_step_flops, (self.settings, work.settings)))
        return self.is_from_this_plan or min(large, LARGE_STEP_FLOPS) <= SIMILAR_WITHIN * small

    def distance(self, work: Work) -> float:
        """Score how unlike the work it is, in the things that decide the seconds per FLOP."""
        timed, planned = self.settings, work.settings
        ratios = (
            (timed.width / planned.width) ** 2,
            timed.batch_size / planned.batch_size,
            timed.patch_size / planned.patch_size,
            _positions(timed) / _positions(planned),
            (self.threads / work.resources.threads) ** 3,
        )
        penalties = {"precision": 4, "halting": 2, "model": 1, "group_norm": 1}
        unlike = sum(p for name, p in penalties.items() if timed.value(name) != planned.value(name))
        alphas = abs(float(timed.alpha - planned.alpha)) / 10
        return sum(abs(math.log(ratio)) for ratio in ratios) + unlike + alphas


@dataclass(frozen=True)
class Estimate:
    seconds: float
    trial_seconds: float
    """The sum over all trials, of which `at_once` run at the same time."""
    at_once: int


def epochs_left(trials: Sequence[Trial], store: Store, catalog: Catalog) -> dict[str, int]:
    """Return the epochs to train, by the id of each run that has work to do.

    A run that continues a shorter one trains only the rest. A run that has passed an epoch whose
    weights are needed and not stored is trained again up to that epoch.
    """
    jobs, left = jobs_for(trials), {}
    done = {trial.run_id: trial.epochs_done for trial in trials}
    starts = {key: start.epochs for key, start in planned_starts(jobs, store, catalog).items()}
    for job in jobs:
        for run_id, settings in job.runs.items():
            passed = (n for n in {*job.keep_epochs, *job.epochs_read(run_id)} if n <= done[run_id])
            again = max(
                (n for n in passed if not store.run(run_id).epoch_checkpoint(n).exists()), default=0
            )
            left[run_id] = settings.epochs - max(done[run_id], starts.get(run_id, 0)) + again
    return left


def remaining_work(trials: Sequence[Trial], store: Store, catalog: Catalog) -> list[Work]:
    """List the work that the trials lack."""
    epochs, work = epochs_left(trials, store, catalog), []
    for job in jobs_for(trials):
        ((run_id, settings),) = job.runs.items()
        work.append(Work(settings, job.resources, epochs[run_id], job.measurements))
    return work


def earlier_timings(store: Store, work: Sequence[Work]) -> list[Timing]:
    """Read the speeds of recent runs. A run of a user's code counts only for the same code."""
    codes, timings = {"", *(item.settings.code for item in work)}, []
    for run in store.recent_runs(RECENT_RUNS):
        record = run.record()
        if record and record.state != "diverged" and not record.origin:
            settings, segment = record.settings, record.segments[-1]
            if settings.code in codes:
                speed = record.seconds / (len(record.history) * epoch_flops(settings))
                timings.append(Timing(settings, segment.threads, segment.device, speed))
    return timings


def estimate(work: Sequence[Work], timings: Sequence[Timing], cpus: int) -> Estimate | None:
    """Estimate the time on this machine, with one GPU. Return None if some work has no timing."""
    nearest: dict[tuple[object, ...], Timing] = {}
    seconds, slots = [], []
    for item in work:
        if (group := speed_group(item)) not in nearest:
            if not (usable := [timing for timing in timings if timing.applies_to(item)]):
                return None
            nearest[group] = min(usable, key=lambda timing: timing.distance(item))
        seconds.append(item.flops() * nearest[group].seconds_per_flop)
        slots.append(max(1, int(cpus / item.resources.cpus)))
        if nearest[group].device != "cpu":
            gpu = item.resources.gpu
            slots.append(1 if gpu == "auto" else max(1, int(1 / gpu)))

    free_at = [0.0] * min(slots)
    for length in seconds:
        heapq.heapreplace(free_at, free_at[0] + length)
    return Estimate(START_SECONDS + max(free_at), sum(seconds), min(len(free_at), len(work)))


def speed_group(work: Work) -> tuple[object, ...]:
    """Return a key that is equal for work which runs at the same speed. Resources come last."""
    settings = work.settings
    size = (settings.train_data, settings.width, settings.patch_size, settings.batch_size)
    kind = (settings.model, settings.halting, settings.group_norm, settings.precision)
    return (settings.problem, *size, *kind, settings.alpha == 1, work.resources)


def _positions(settings: Settings) -> int:
    return problem_of(settings).positions(settings.train_data)


def _step_flops(settings: Settings) -> float:
    return settings.batch_size * _positions(settings) * flops_per_position(settings)[0]
