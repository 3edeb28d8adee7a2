"""A launch's search: its studies' jobs, its budget, and the sweep that it ends with."""

from dataclasses import replace

from dtsweep.plan.estimate.cost import epoch_flops, measurement_flops
from dtsweep.plan.make_plan import Plan
from dtsweep.search.budgets import HourBudget, TestingCost
from dtsweep.search.clock import Clock
from dtsweep.search.conclusion import finalists_of
from dtsweep.search.sampler import export_studies
from dtsweep.search.search_jobs import SearchJobs
from dtsweep.search.studies import Study
from dtsweep.search.study_ids import update_stored_samples
from dtsweep.search.study_jobs import StudyJobs
from dtsweep.store.measurements import Evaluation
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Sweep

AUTO_GROWTH = 3
"""A test under `iterations: auto` is planned to take this many times its first length."""


class Searching:
    def __init__(self, plan: Plan, store: Store, clock: Clock | None) -> None:
        self.plan, self.store, self.clock = plan, store, clock
        name = plan.sweep.name
        for study in plan.studies:
            update_stored_samples(study, name, store)
        for study in plan.chosen_studies:
            for cell in () if store.samples(name, study.id) else study.remembered:
                store.save_sample(name, cell)
        self.open_studies = [
            s for s in plan.chosen_studies if not (clock and clock.has_ended(s.id))
        ]
        self._jobs: dict[str, StudyJobs] = {}

    def jobs(self) -> SearchJobs:
        return SearchJobs(list(map(self._jobs_of, self.open_studies)))

    def concluded_sweep(self) -> Sweep:
        """Return the sweep with the winners of the studies that have nothing more to try."""
        plan = self.plan
        export_studies(plan.studies, plan.sweep.name, self.store)
        jobs = map(self._jobs_of, plan.studies)
        ended = [
            finalists_of(study.allocation, [*study.cells.values()], self.clock) for study in jobs
        ]
        cells = tuple(cell for finalists in ended for cell in finalists or ())
        return replace(plan.sweep, cells=cells, searched=None not in ended)

    def _jobs_of(self, study: Study) -> StudyJobs:
        if study.id not in self._jobs:
            budget = None
            if self.clock:
                concurrency = study.search.concurrency
                budget = HourBudget(self.clock, study.id, _testing_cost(study), concurrency)
            self._jobs[study.id] = StudyJobs(study, self.plan.sweep.name, self.store, budget)
        return self._jobs[study.id]


def _testing_cost(study: Study) -> TestingCost:
    cell = study.winner_template
    objective = tests = 0.0
    for test in cell.measurements:
        flops = measurement_flops(cell.settings, test)
        if isinstance(test, Evaluation) and test.is_objective:
            objective += flops
        else:
            tests += flops * (AUTO_GROWTH if isinstance(test, Evaluation) and test.most else 1)
    return TestingCost(tests / max(1, epoch_flops(cell.settings)), tests / max(1, objective))
