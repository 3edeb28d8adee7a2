"""Running a plan to its end: the search if there is one, then whatever runs are missing."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from dtcore.data import Selection
from dtcore.plugins.classes import all_sources
from dtsweep.analysis.more_seeds import at_next_look
from dtsweep.jobs.backlog import Backlog, jobs_for
from dtsweep.jobs.messages import Event, Job, JobSource, WorkerSetup
from dtsweep.jobs.more_epochs import planned_starts
from dtsweep.launch.cluster import connected
from dtsweep.launch.dispatcher import Dispatcher
from dtsweep.launch.logs.base import LoggedRun
from dtsweep.launch.logs.feed import Feed
from dtsweep.launch.progress import LiveProgress
from dtsweep.launch.provenance import checkout_commit, library_versions
from dtsweep.launch.stop import Stop
from dtsweep.launch.store_writer import StoreWriter
from dtsweep.plan.make_plan import Plan
from dtsweep.search.earlier_samples import remembered
from dtsweep.search.study_ids import bring_up_to_date
from dtsweep.search.winners import save_winners
from dtsweep.store.catalog import Catalog
from dtsweep.store.folders import Folders
from dtsweep.store.ids import code_name
from dtsweep.store.records import Evaluation, Sweep
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store, is_superseded
from dtsweep.text.errors import UserError
from dtsweep.text.words import counted
from dtsweep.user_code.send_to_worker import keep_copy
from dtsweep.user_code.stalls import Stalls

if TYPE_CHECKING:
    from dtsweep.launch.in_process import InProcess
    from dtsweep.launch.tune import RayWorkers

log = logging.getLogger(__name__)


@dataclass
class Outcome:
    """What this launch did, as opposed to what it found done."""

    trained: set[str] = field(default_factory=set)
    epochs: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    """Errors by label. They are kept here too, because a full disk cannot record them."""
    replaced: str = ""
    """A sentence, if the sweep now lacks something that it had."""
    printed: set[str] = field(default_factory=set)
    """The runs in which a user's code printed or warned."""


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
    for warning in plan.warnings:
        log.warning(warning)
    if missing := plan.missing_data(Catalog(folders.data)):
        raise UserError(*missing)


@contextmanager
def launched(plan: Plan, folders: Folders, where: Placement, stop: Stop) -> Iterator[Outcome]:
    """Run the plan. Until the block ends, no other launch can change the sweep's record."""
    check_ready(plan, folders)
    with Store(folders.results).driving(plan.sweep.name):
        with LiveProgress(plain=where.debug) as progress:
            outcome = Launch(plan, folders, where, stop, progress).run()
        yield outcome


class Launch:
    def __init__(
        self, plan: Plan, folders: Folders, where: Placement, stop: Stop, watcher: LiveProgress
    ) -> None:
        self.plan, self.where, self.stop, self.watcher = plan, where, stop, watcher
        self.store, self.catalog = Store(folders.results), Catalog(folders.data)
        self.outcome, self._stalls = Outcome(), Stalls()
        self._stack = ExitStack()
        self._feeds = [Feed(name, plan.sweep.name, self.store) for name in dict.fromkeys(plan.log)]
        for feed in self._feeds:
            self._stack.callback(feed.finish)
        self._prepared: set[Selection] = set()
        self._left = self._asked_for = 0
        """The stage's jobs that have not ended, and the trials that an autoscaler is to hold."""

    def run(self) -> Outcome:
        """Do all that the plan lacks. Ray is started only if there is any such work."""
        try:
            self._all_stages()
            self._log_every_run()
        finally:
            with self.stop.deferred():  # Nothing may cut Ray's shutdown short.
                self._stack.close()
        return self.outcome

    def _all_stages(self) -> None:
        plan = self.plan
        if plan.first_seeds:
            self._grow(plan.first_seeds)
            return
        sweep = self._search() if plan.studies else plan.sweep
        self._complete(sweep, "Finalists" if plan.studies else "Runs")
        save_winners(sweep, self.store)

    def _log_every_run(self) -> None:
        for feed in self._feeds:
            for trial in trials_of(self.store.sweep(self.plan.sweep.name).cells, self.store):
                if trial.run_id:
                    run = LoggedRun(trial.run_id, trial.label, trial.cell.evaluations)
                    feed.note(run, ended=True)

    def _complete(self, sweep: Sweep, title: str) -> None:
        """Do what the chosen cells of this sweep lack."""
        cells = [cell for cell in sweep.cells if self.plan.includes(cell.arm)]
        jobs = jobs_for(trials_of(cells, self.store))
        for job in jobs:  # Before Ray starts, so that a damaged data set is found at once.
            self._prepare(job)
        starts = planned_starts(jobs, self.store, self.catalog)
        self._do(sweep, title, Backlog(jobs, self.store, starts), len(jobs))

    def _grow(self, start: int) -> None:
        """Complete one look after another, until the last, or one that cannot be completed."""
        before = None
        while (sweep := at_next_look(self.plan.sweep, start, self.store)) != before:
            self._complete(sweep, "More seeds where it is undecided" if before else "Runs")
            before = sweep

    def _search(self) -> Sweep:
        """Run the studies, and return the sweep with the finalists of those that concluded."""
        from dtsweep.search.backlog import Searches, concluded  # Optuna takes a while to load.
        from dtsweep.search.sampler import export_studies

        plan, store, name = self.plan, self.store, self.plan.sweep.name
        for study in plan.studies:
            bring_up_to_date(study, name, store)
        for study in plan.chosen_studies:
            for cell in remembered(study, name, store):
                store.save_sample(name, cell)
        source = Searches(plan.chosen_studies, name, store)
        if not source.exhausted:
            if not self.stop and (advice := source.advice(self.where.parallel or self._slots())):
                log.warning(advice)
            self._do(plan.sweep, "Samples", source, source.remaining)
        export_studies(plan.studies, name, store)

        samples = [(study, store.samples(name, study.id)) for study in plan.studies]
        ended = [(study, cells) for study, cells in samples if concluded(study, cells)]
        finalists = tuple(cell for study, cells in ended for cell in study.finalists(cells))
        return replace(plan.sweep, cells=finalists, searched=len(ended) == len(samples))

    def _do(self, sweep: Sweep, title: str, source: JobSource, jobs: int) -> None:
        if source.exhausted or self.stop:
            self._save(sweep)
            return
        workers, classes = self._workers, self.plan.classes
        self._save(sweep)  # Only now, so that a refused launch replaces no record.
        self.watcher.stage(title, jobs)
        self._left = jobs
        code, debug = {name: all_sources([name]) for name in classes}, self.where.debug
        setup = WorkerSetup(checkout_commit(), library_versions(), code, has_terminal=debug)
        dispatcher = Dispatcher(source, self._keeper, self._slots, self._on_start, self._on_event)
        with ExitStack() as stack:
            for each in () if debug else (self.stop.deferred(), self._stalls.watched()):
                stack.enter_context(each)
            stack.callback(self._keeper.close)
            try:
                workers.run(dispatcher, setup, self.stop)
            finally:
                self._ask_for(0)

    def _save(self, sweep: Sweep) -> None:
        before = next(self.store.versions(sweep.name), None)
        if before and is_superseded(before, sweep) and (lost := _dropped(before, sweep)):
            self.outcome.replaced = (
                f'This replaces the sweep "{sweep.name}", and leaves out {lost}.'
            )
        self.store.save_sweep(sweep)

    def _slots(self) -> int:
        """Called every few seconds, so the cluster may shrink again as the work runs out."""
        slots, parallel = self._workers.slots(), self.where.parallel
        self._ask_for(min(parallel or 0, self._left))
        return min(slots, parallel or slots)

    def _ask_for(self, trials: int) -> None:
        if self.where.address and trials != self._asked_for:
            self._workers.ask_for(trials)
            self._asked_for = trials

    @cached_property
    def _keeper(self) -> StoreWriter:
        return StoreWriter(self.store, self.catalog, self._workers.share)

    @cached_property
    def _workers(self) -> "RayWorkers | InProcess":
        """Start or join Ray, and check that its nodes can do the plan's work."""
        if self.where.debug:
            from dtsweep.launch.in_process import InProcess

            return InProcess()
        plan, address = self.plan, self.where.address
        self.watcher.stage("Starting Ray" if address is None else "Joining the cluster", 0)
        with self.stop.deferred():
            cluster = self._stack.enter_context(connected(address))
            self.stop.listen()

        cells = [*plan.chosen_cells, *(study.template for study in plan.chosen_studies)]
        shapes = {each: cluster.concrete(each) for each in {cell.resources for cell in cells}}
        cluster.check(list(shapes.values()))
        from dtsweep.launch.tune import RayWorkers

        return RayWorkers(cluster, shapes, cluster.has_cards_to_itself() and not cluster.can_grow())

    def _prepare(self, job: Job) -> None:
        """Write the job's data, and the store's copy of the user's code."""
        for selection in set(job.selections()) - self._prepared:
            self.catalog.prepare(selection)
            self._prepared.add(selection)
        run = next(iter(job.runs.values()))
        keep_copy(
            run.classes, run.depends_on, self.store.code / code_name(run.code, run.depends_on)
        )
        for test in (each for each in job.measurements if isinstance(each, Evaluation)):
            keep_copy(test.metrics, (), self.store.code / test.code)

    def _on_start(self, job: Job) -> None:
        self._prepare(job)  # A sample's data is not known until it is drawn.
        self.watcher.started(job)
        self._stalls.heard(job, f"{job.label}, which is waiting for a worker or starting")

    def _on_event(self, job: Job, event: Event, ended: bool) -> None:
        if event.kind == "epoch" and event.run_id:
            self.outcome.trained.add(event.run_id)
            self.outcome.epochs += 1
        if event.printed and self.plan.classes:
            self.outcome.printed.add(event.printed.run_id)
        if event.kind == "failed":
            self.outcome.failures[job.label] = event.message
        self._left -= ended
        doing = (
            f"testing on {event.message}"
            if event.kind == "evaluating"
            else f"after {counted(event.epochs_done, 'epoch')}"
        )
        self._stalls.heard(
            job, f"{job.label} (run {event.run_id or next(iter(job.runs))}), {doing}"
        )
        if ended:
            self._stalls.forget(job)
        for run_id in job.runs if ended else [event.run_id] if event.keep and event.run_id else ():
            tests = tuple(each for each in job.measurements if isinstance(each, Evaluation))
            label = job.label + f", seed {job.runs[run_id].seed}" * (len(job.runs) > 1)
            for feed in self._feeds:
                feed.note(LoggedRun(run_id, label, tests), ended=ended)
        self.watcher.heard(job, event, ended)


def _dropped(before: Sweep, sweep: Sweep) -> str:
    """What the sweep had and no longer has, in words."""
    if before.studies and before.studies.keys() <= sweep.studies.keys():
        return ""  # Its finalists are not known yet.
    if before.studies:
        return "its search"
    (had_runs, had_tests), (runs, tests) = (
        (
            {run for cell in each.cells for run in cell.runs.values()},
            {test.id for cell in each.cells for test in cell.measurements},
        )
        for each in (before, sweep)
    )
    lost = {"runs": had_runs - runs, "tests": had_tests - tests}
    return " and ".join(f"{len(own):,} of its {name}" for name, own in lost.items() if own)
