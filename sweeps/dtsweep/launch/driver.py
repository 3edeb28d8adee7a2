"""Running a plan to its end: the search if there is one, then whatever runs are missing."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from dtcore.data import Selection
from dtcore.plugins.classes import all_sources
from dtsweep.analysis.more_seeds import with_current_seeds
from dtsweep.jobs.backlog import Backlog, jobs_for
from dtsweep.jobs.messages import Event, Job, JobSource, WorkerSetup
from dtsweep.jobs.more_epochs import planned_starts
from dtsweep.launch.cluster import connected
from dtsweep.launch.dispatcher import Dispatcher
from dtsweep.launch.logs.base import LoggedRun
from dtsweep.launch.logs.feed import LogFeed
from dtsweep.launch.progress import LiveProgress, Stage
from dtsweep.launch.provenance import checkout_commit, library_versions
from dtsweep.launch.stop import Stop
from dtsweep.launch.store_writer import StoreWriter
from dtsweep.plan.make_plan import Plan
from dtsweep.search.best_spec import save_best_spec
from dtsweep.store.catalog import Catalog
from dtsweep.store.folders import Folders
from dtsweep.store.ids import code_name
from dtsweep.store.measurements import Evaluation
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store, is_superseded
from dtsweep.store.sweep_records import Sweep
from dtsweep.text.errors import UserError
from dtsweep.text.words import counted
from dtsweep.user_code.send_to_worker import save_copy
from dtsweep.user_code.stalls import StallWatcher

if TYPE_CHECKING:
    from dtsweep.launch.in_process import InProcess
    from dtsweep.launch.tune import RayWorkers

CLOCK_SECONDS = 10
"""Under a budget in hours, the time spent is stored this often, in case the driver is killed."""

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """What this launch did, as opposed to what was already in the store."""

    trained_runs: set[str] = field(default_factory=set)
    epochs: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    """Error messages by the trial's label. The store lacks them if its disk is full."""
    dropped: str = ""
    """What the sweep's previous version had and this one lacks, as in "2 of its runs"."""
    runs_that_printed: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Placement:
    """Where trials run, and how many at once. By default: on this machine, as many as fit."""

    address: str | None = None
    parallel: int | None = None
    debug: bool = False

    def __post_init__(self) -> None:
        if self.debug and (self.address or self.parallel not in (None, 1)):
            raise UserError(
                "--debug runs one trial at a time, here. Drop --address and --parallel."
            )
        if self.parallel is not None and (type(self.parallel) is not int or self.parallel < 1):
            raise UserError(f"--parallel is {self.parallel}. Use a whole number from 1.")


def check_ready(plan: Plan, folders: Folders) -> None:
    """Show the plan's warnings, and refuse it if its data has not been imported."""
    for warning in plan.warnings:
        log.warning(warning)
    if missing := plan.missing_data(Catalog(folders.data)):
        raise UserError(*missing)


@contextmanager
def launched(plan: Plan, folders: Folders, placement: Placement, stop: Stop) -> Iterator[Outcome]:
    """Run the plan. Until the block ends, no other launch can change the sweep's record."""
    check_ready(plan, folders)
    with Store(folders.results).lock_sweep(plan.sweep.name):
        with LiveProgress(plain=placement.debug) as progress:
            outcome = Launch(plan, folders, placement, stop, progress).run()
        yield outcome


class Launch:
    """One launch of a plan, in stages: a search's samples, the runs, and any further seeds."""

    def __init__(
        self, plan: Plan, folders: Folders, placement: Placement, stop: Stop, progress: LiveProgress
    ) -> None:
        self.plan, self.placement, self.stop, self.progress = plan, placement, stop, progress
        self.store, self.catalog = Store(folders.results), Catalog(folders.data)
        self.outcome = Outcome()
        self._stalls = StallWatcher()
        self._cleanup = ExitStack()
        loggers = dict.fromkeys(plan.log)
        self._feeds = [LogFeed(name, plan.sweep.name, self.store) for name in loggers]
        for feed in self._feeds:
            self._cleanup.callback(feed.finish)
        self._prepared_data: set[Selection] = set()
        self._clock = plan.clock(self.store, stop.began)
        self._source: JobSource | None = None
        self._saved, self._saved_at = plan.sweep, time.monotonic()
        self._room_requested = 0

    def run(self) -> Outcome:
        """Do the plan's missing work. Ray is started only if there is any."""
        plan = self.plan
        try:
            if plan.first_seeds:
                self._run_with_growing_seeds(plan.first_seeds)
            else:
                sweep = self._run_search() if plan.studies else plan.sweep
                save_best_spec(sweep, self.store)
                self._run_cells(sweep, "The winner, on fresh seeds" if plan.studies else "Runs")
            self._log_every_run()
        finally:
            with self.stop.deferred():  # No signal may cut Ray's shutdown short.
                self._cleanup.close()
                if self._clock and self._source:
                    self._save(self._saved)
        return self.outcome

    def _run_cells(self, sweep: Sweep, title: str) -> None:
        """Train and test what is missing in the cells that `--only` selects."""
        cells = [cell for cell in sweep.cells if self.plan.includes(cell.arm)]
        jobs = jobs_for(trials_of(cells, self.store))
        for job in jobs:  # Before Ray starts, so that a damaged data set is found at once.
            self._prepare(job)
        starts = planned_starts(jobs, self.store, self.catalog)
        self._run_stage(sweep, Stage(title, len(jobs)), Backlog(jobs, self.store, starts))

    def _run_with_growing_seeds(self, first_seeds: int) -> None:
        """Run one round of seeds after another, until the last, or one that cannot be finished."""
        previous = None
        while (sweep := with_current_seeds(self.plan.sweep, first_seeds, self.store)) != previous:
            self._run_cells(sweep, "More seeds where it is undecided" if previous else "Runs")
            previous = sweep

    def _run_search(self) -> Sweep:
        """Run the studies, and return the sweep with the winners of those that concluded."""
        from dtsweep.launch.searching import Searching  # Optuna is slow to import.

        search, clock = Searching(self.plan, self.store, self._clock), self._clock
        if clock and clock.seconds_left > clock.ending_seconds / 2:
            self.stop.limit_to(clock.seconds_left - clock.ending_seconds / 2, "search.budget")
            if search.open_studies and not self.stop:
                self._slots()  # What fits in the time depends on them.
        source = search.jobs()
        if not source.exhausted:
            parallel = self.placement.parallel
            if not self.stop and (advice := source.advice(parallel or self._slots())):
                log.warning(advice)
            seconds_left = (lambda: clock.seconds_left) if clock else None
            stage = Stage("Search", share_done=lambda: source.share_done, seconds_left=seconds_left)
            self._run_stage(self.plan.sweep, stage, source)
        return search.concluded_sweep()

    def _run_stage(self, sweep: Sweep, stage: Stage, source: JobSource) -> None:
        if source.exhausted or self.stop:
            self._save(sweep)
            return
        workers = self._workers
        self._source = source
        self._save(sweep)  # Only now, so that a launch that the cluster refuses replaces no record.
        self.progress.start_stage(stage)
        debug = self.placement.debug
        code = {name: all_sources([name]) for name in self.plan.classes}
        setup = WorkerSetup(checkout_commit(), library_versions(), code, has_terminal=debug)
        dispatcher = Dispatcher(source, self._writer, self._slots, self._on_start, self._on_event)
        with ExitStack() as stack:
            if not debug:
                stack.enter_context(self.stop.deferred())
                stack.enter_context(self._stalls.watched())
            stack.callback(self._writer.close)
            stack.callback(self._request_room, 0)
            workers.run(dispatcher, setup, self.stop)

    def _save(self, sweep: Sweep) -> None:
        self._saved, self._saved_at = sweep, time.monotonic()
        if self._clock:
            sweep = replace(sweep, time_spent=self._clock.time_spent(is_charged=bool(self._source)))
        previous = next(self.store.versions(sweep.name), None)
        if previous and is_superseded(previous, sweep):
            self.outcome.dropped = _dropped(previous, sweep) or self.outcome.dropped
        self.store.save_sweep(sweep)

    def _slots(self) -> int:
        """Count the slots, and let the cluster shrink as jobs run out. Called every few seconds."""
        slots, parallel = self._workers.slots(), self.placement.parallel
        if parallel and self._source:
            self._request_room(min(parallel, self._source.jobs_left))
        slots = min(slots, parallel or slots)
        if self._clock:
            self._clock.slots = slots
        return slots

    def _request_room(self, trials: int) -> None:
        if self.placement.address and trials != self._room_requested:
            self._workers.request_room(trials)
            self._room_requested = trials

    @cached_property
    def _writer(self) -> StoreWriter:
        return StoreWriter(self.store, self.catalog, self._workers.share)

    @cached_property
    def _workers(self) -> "RayWorkers | InProcess":
        """Start or join Ray, and check that its nodes can do the plan's work."""
        if self.placement.debug:
            from dtsweep.launch.in_process import InProcess

            return InProcess()
        address = self.placement.address
        self.progress.start_stage(
            Stage("Starting Ray" if address is None else "Joining the cluster")
        )
        with self.stop.deferred():
            cluster = self._cleanup.enter_context(connected(address))
            self.stop.listen()
        from dtsweep.launch.tune import RayWorkers

        return RayWorkers(cluster, self.plan.resources)

    def _prepare(self, job: Job) -> None:
        """Write the job's data, and the store's copy of the user's code."""
        for selection in set(job.selections()) - self._prepared_data:
            self.catalog.prepare(selection)
            self._prepared_data.add(selection)
        settings = next(iter(job.runs.values()))
        folder = self.store.code / code_name(settings.code, settings.depends_on)
        save_copy(settings.classes, settings.depends_on, folder)
        for test in _tests_of(job):
            save_copy(test.functions, (), self.store.code / test.code)

    def _on_start(self, job: Job) -> None:
        self._prepare(job)  # A sample's data is not known until the sample is drawn.
        self.progress.on_start(job)
        self._stalls.heard(job, f"{job.label}, which is waiting for a worker or starting")

    def _on_event(self, job: Job, event: Event, ended: bool) -> None:
        if event.kind == "epoch" and event.run_id:
            self.outcome.trained_runs.add(event.run_id)
            self.outcome.epochs += 1
        if event.printed and self.plan.classes:
            self.outcome.runs_that_printed.add(event.printed.run_id)
        if event.kind == "failed":
            self.outcome.failures[job.label] = event.message
        if ended:
            self._stalls.forget(job)
            for run_id in job.runs:
                self._log_run(job, run_id, ended=True)
        else:
            self._stalls.heard(job, _last_known_step(job, event))
            if event.kind == "evaluating" and not self.plan.classes:
                self._stalls.forget(job)  # A test may take any time, and ours do not hang.
            if event.keep and event.run_id:
                self._log_run(job, event.run_id, ended=False)
        self.progress.on_event(job, event, ended)
        if self._clock and time.monotonic() - self._saved_at > CLOCK_SECONDS:
            self._save(self._saved)

    def _log_run(self, job: Job, run_id: str, *, ended: bool) -> None:
        label = f"{job.label}, seed {job.runs[run_id].seed}" if len(job.runs) > 1 else job.label
        for feed in self._feeds:
            feed.update(LoggedRun(run_id, label, _tests_of(job)), ended=ended)

    def _log_every_run(self) -> None:
        for feed in self._feeds:
            for trial in trials_of(self.store.sweep(self.plan.sweep.name).cells, self.store):
                if trial.run_id:
                    run = LoggedRun(trial.run_id, trial.label, trial.cell.evaluations)
                    feed.update(run, ended=True)


def _tests_of(job: Job) -> tuple[Evaluation, ...]:
    return tuple(test for test in job.measurements if isinstance(test, Evaluation))


def _last_known_step(job: Job, event: Event) -> str:
    run = f"{job.label} (run {event.run_id or next(iter(job.runs))})"
    if event.kind == "evaluating":
        return f"{run}, testing on {event.message}"
    return f"{run}, after {counted(event.epochs_done, 'epoch')}"


def _dropped(previous: Sweep, sweep: Sweep) -> str:
    """Say in words what the previous version of a sweep had and this one lacks."""
    if previous.studies:  # If the search is still there, its winners are not known yet.
        return "" if previous.studies.keys() <= sweep.studies.keys() else "its search"
    runs = {run_id for cell in previous.cells for run_id in cell.runs.values()}
    runs -= {run_id for cell in sweep.cells for run_id in cell.runs.values()}
    tests = {test.id for cell in previous.cells for test in cell.measurements}
    tests -= {test.id for cell in sweep.cells for test in cell.measurements}
    counts = {"runs": len(runs), "tests": len(tests)}
    return " and ".join(f"{count:,} of its {noun}" for noun, count in counts.items() if count)
