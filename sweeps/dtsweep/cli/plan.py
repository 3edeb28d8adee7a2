"""`dtsweep plan`: show what would run, what is reused, and how long it would take."""

import itertools
import logging
from collections import defaultdict
from dataclasses import replace
from typing import Any

from dtcore.config.parts import settings_affecting
from dtcore.devices.cuda import installed_gpus
from dtsweep.analysis.seed_counts import count_comparisons, fewest_seeds
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.cli.status import trial_facts
from dtsweep.jobs.backlog import jobs_for
from dtsweep.launch.cluster import local_cpus
from dtsweep.plan.estimate.forecast import earlier_timings, epochs_left, estimate, remaining_work
from dtsweep.plan.estimate.search_work import ExpectedSearch, expected_search
from dtsweep.plan.estimate.timing import time_updates
from dtsweep.plan.estimate.work import Work
from dtsweep.plan.make_plan import Plan
from dtsweep.plan.why import Nearest, nearest_runs
from dtsweep.search.clock import Clock
from dtsweep.search.conclusion import allocation_of, finalists_of
from dtsweep.search.studies import Study
from dtsweep.store.catalog import Catalog
from dtsweep.store.scores import METRICS
from dtsweep.store.status import Trial, count_states, lost_weights_note, trials_of
from dtsweep.store.store import Store
from dtsweep.text.captured_output import captured
from dtsweep.text.terminal import out, print_json, print_table
from dtsweep.text.words import assignments, counted, duration, show

MAX_ROWS = 40

log = logging.getLogger(__name__)


def show_plan(
    plan: Plan, store: Store, catalog: Catalog, *, measure: bool, why: bool, as_json: bool
) -> None:
    missing_data = plan.missing_data(catalog)
    for warning in (*plan.warnings, *missing_data):
        log.warning(warning)
    # If seeds are added as needed, `plan` becomes the least that will run, and this is the most.
    full_plan = plan
    if plan.first_seeds:
        from dtsweep.analysis.more_seeds import with_current_seeds  # scipy takes a while to load.

        plan = replace(plan, sweep=with_current_seeds(plan.sweep, plan.first_seeds, store))
    clock = plan.clock(store)
    trials, (samples_to_draw, search_work) = _known_trials(plan, store, clock)
    most_trials = trials_of(full_plan.chosen_cells, store) if plan.sweep.growing else trials
    if lost := lost_weights_note(trials):
        log.warning(lost)

    work = [] if missing_data else remaining_work(trials, store, catalog) + search_work
    most_work, time, most_time = work, None, None
    if work:
        if plan.sweep.growing:
            most_work = remaining_work(most_trials, store, catalog)
        with captured():
            timings = (
                time_updates(most_work, catalog) if measure else earlier_timings(store, most_work)
            )
        time = estimate(work, timings, local_cpus())
        most_time = time and estimate(most_work, timings, local_cpus())
    is_timed = clock and not all(clock.has_ended(study.id) for study in plan.chosen_studies)
    seconds_allowed = max(0, clock.seconds_left) if clock and is_timed else None
    if seconds_allowed is not None and not (
        time and samples_to_draw and time.seconds < seconds_allowed
    ):
        time = most_time = None
    epochs = epochs_left(trials, store, catalog)
    new = [t for t in trials if why and t.run_id and not t.record and t.cell.trains]
    explained = new if as_json else new[:MAX_ROWS]
    nearest = nearest_runs([t.cell.settings_at(t.seed) for t in explained], store, catalog)

    if as_json:
        no_estimate = None if work or missing_data else 0
        no_estimate = no_estimate if seconds_allowed is None else round(seconds_allowed)
        facts: dict[str, Any] = {
            "trials": list(map(trial_facts, trials)),
            "samples_to_draw": samples_to_draw,
            "epochs_to_train": sum(epochs.values()),
            "seconds": time.seconds if time else no_estimate,
            "most_trials": len(most_trials),
            "most_seconds": most_time.seconds if most_time else no_estimate,
        }
        if why:
            pairs = zip(new, nearest, strict=True)
            facts["why"] = {trial.run_id: run and run._asdict() for trial, run in pairs}
        print_json(facts)
        return

    (_print_search if plan.studies else _print_grid)(plan, trials)
    for sentence in plan.matches[:MAX_ROWS]:
        out.print(sentence)
    _print_rows_left_out(len(plan.matches), "choice", "choices")
    if why:
        _print_why(new, nearest)
    _warn_of_too_few_seeds(full_plan)
    _print_cost_of_float32(work)
    if not missing_data and (trials or work or seconds_allowed is None):
        _print_runs_left(trials, samples_to_draw, plan)
        _print_epochs_left(trials, epochs)
    if time:
        out.print(
            f"About {duration(time.seconds)} here, {time.at_once} at a time "
            f"({duration(time.trial_seconds)} of trials), "
            f"going by {'a few timed updates' if measure else 'earlier runs'}."
        )
        if any(test.most for trial in trials for test in trial.cell.evaluations):
            out.print("That counts each test's first length. It grows until the run has converged.")
    elif seconds_allowed is not None:
        out.print(f"It draws samples as time allows, and ends within {duration(seconds_allowed)}.")
    elif work:
        out.print("Add --measure for an estimate of the time.")
    if len(most_trials) > len(trials):
        most = counted(len(most_trials), "trial")
        if work:
            most += f", {len(most_work):,} of them to do"
        if most_time:
            most += f", in about {duration(most_time.seconds)}"
        out.print(f"That is the least. With every seed, it is {most}.")


def _known_trials(
    plan: Plan, store: Store, clock: Clock | None
) -> tuple[list[Trial], ExpectedSearch]:
    """Return the trials that are known so far, and what a search is expected to do besides."""
    cells, samples_to_draw, work = plan.chosen_cells, 0, []
    for study in plan.chosen_studies:
        samples = store.samples(plan.sweep.name, study.id) or [*study.remembered]
        finalists = finalists_of(allocation_of(study, samples), samples, clock)
        cells += [*samples, *(finalists or ())]
        if finalists is None:
            expected = expected_search(study, samples)
            samples_to_draw += expected.samples_to_draw
            work += expected.work
    return trials_of(cells, store), ExpectedSearch(samples_to_draw, work)


def _print_rows_left_out(rows: int, singular: str, plural: str, hint: str = "") -> None:
    if (more := rows - MAX_ROWS) > 0:
        out.print(f"... and {more:,} more {singular if more == 1 else plural}.{hint}")


def _print_why(new: list[Trial], nearest: list[Nearest | None]) -> None:
    if not new:
        out.print("No trial that is known so far is new.")
        return
    rows = [
        [trial.label, run.run_id, "; ".join(run.differences)]
        if run
        else [trial.label, "none", f"no run of {trial.cell.settings.problem} is stored"]
        for trial, run in zip(new, nearest, strict=False)
    ]
    out.print()
    print_table(["New trial", "Nearest stored run", "What differs"], rows)
    _print_rows_left_out(len(new), "trial", "trials", " --json has them all.")
    out.print()


def _print_cost_of_float32(work: list[Work]) -> None:
    """The ratios are those of NVIDIA's data sheets for the A100 and the H100."""
    gpus = {w.resources.gpu for w in work if w.epochs and w.settings.precision == "float32"}
    if gpus - {0, "auto"} or ("auto" in gpus and installed_gpus()):
        out.print(
            "On a GPU, `precision: float32` multiplies at half the peak speed of bfloat16, takes "
            "twice the memory for its states, and rules out flash attention. "
            "`--set precision=auto` avoids that, and makes new runs.",
            style="yellow",
        )


def _warn_of_too_few_seeds(plan: Plan) -> None:
    """Warn if no verdict is possible, even on the test with the fewest comparisons to correct."""
    cells_by_test = defaultdict(list)
    for cell in (*plan.sweep.cells, *(study.winner_template for study in plan.studies)):
        for test in cell.evaluations:
            cells_by_test[test.name].append(cell)
    if not (compared := [cells for cells in cells_by_test.values() if len(cells) > 1]):
        return
    comparisons = min(count_comparisons(cells, plan.sweep.baseline) for cells in compared)
    seeds = max(len(cell.runs) for cells in compared for cell in cells)
    if seeds < (needed := fewest_seeds(comparisons, plan.sweep.looks)):
        out.print(
            f"With {counted(seeds, 'seed')}, no cell can be called better than the baseline, "
            f"whatever the results. A verdict in this sweep needs at least {needed}.",
            style="yellow",
        )


def _print_grid(plan: Plan, trials: list[Trial]) -> None:
    cells, varied = plan.chosen_cells, plan.sweep.varied()
    title = f"{counted(len(trials), 'trial')} in {counted(len(cells), 'cell')}"
    out.print(f"{plan.sweep.name}: {title}\n", style="bold")
    by_cell = itertools.groupby(trials, key=lambda trial: id(trial.cell))
    rows = []
    for cell, (_, cell_trials) in zip(cells[:MAX_ROWS], by_cell, strict=False):
        values = map(show, cell.values(tuple(varied)).values())
        parameters = cell.net.parameters and f"{cell.net.parameters:,}"
        rows.append([cell.arm, *values, parameters, count_states(cell_trials)])
    print_table(["Arm", *varied, ">Parameters", "Trials"], rows)
    _print_rows_left_out(len(cells), "cell", "cells", " --json lists every trial.")
    tests = dict.fromkeys(test.name for cell in cells for test in cell.evaluations)
    out.print(f"\nVaries: {', '.join(varied) or 'only the seed'}\nTests on: {'; '.join(tests)}")
    for parent in dict.fromkeys(filter(None, (cell.settings.init_from for cell in cells))):
        out.print(f"Fine-tunes: {parent}")
    if probes := dict.fromkeys(probe.name for cell in cells for probe in cell.probes):
        out.print(f"Probes: {'; '.join(probes)}")


def _print_search(plan: Plan, trials: list[Trial]) -> None:
    studies = plan.chosen_studies
    first, search = studies[0], studies[0].search
    seeds, limits = counted(len(first.seeds.first), "seed"), []
    if search.samples:
        limits.append(f"{counted(search.samples, 'sample')} of {seeds} in each study")
    if search.budget:
        hours, epochs = search.budget.hours, search.budget.epochs or 0
        limits.append(
            f"a budget of {duration(3600 * hours) if hours else counted(epochs, 'epoch')}"
        )
    out.print(f"{plan.sweep.name}: a search with {' and '.join(limits)}\n", style="bold")
    _print_ranges(studies)
    tests = "; ".join(test.name.removeprefix("objective: ") for test in first.template.objectives)
    against = f", against {search.cost}" if search.cost else ""
    out.print(f"\nObjective: {METRICS[search.objective.metric]} on {tests}{against}\n")
    rows = []
    for study in studies[:MAX_ROWS]:
        rungs = ", ".join(map(str, study.rungs(study.most_epochs))) or "never"
        drawn = (t for t in trials if t.cell.sample and t.cell.sample.study == study.id)
        rows.append([study.template.place, _parameter_range(study), rungs, count_states(drawn)])
    print_table(["Study", ">Parameters", "Pruned after epochs", "Trials"], rows)
    _print_rows_left_out(len(studies), "study", "studies")
    samples = (trial.cell.sample for trial in trials if trial.cell.sample)
    if earlier := {(sample.study, sample.number) for sample in samples if not sample.drawn_here}:
        out.print(f"It knows of {counted(len(earlier), 'sample')} from earlier searches.")
    out.print()


def _print_ranges(studies: list[Study]) -> None:
    """Print each searched range once, with the arms that have it if there are several arms."""
    arms: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for study in studies:
        for searched in study.space.parameters:
            row = searched.name, searched.text, assignments(searched.when)
            arms[row].append(study.blueprint.arm)
    if len({study.blueprint.arm for study in studies}) == 1:
        print_table(["Varies", "Over", "When"], arms)
    else:
        rows = ([*row, ", ".join(dict.fromkeys(names))] for row, names in arms.items())
        print_table(["Varies", "Over", "When", "Arms"], rows)


def _parameter_range(study: Study) -> str:
    corners = study.space.corners((*settings_affecting("net"), *study.blueprint.user_settings))
    counts = sorted(
        filter(None, (net_facts_of(corner.settings()).parameters for corner in corners))
    )
    return " to ".join(f"{count:,}" for count in dict.fromkeys(counts[:1] + counts[-1:]))


def _print_runs_left(trials: list[Trial], samples_to_draw: int, plan: Plan) -> None:
    untrained = {t.run_id for t in trials if not t.done and t.epochs_done < t.cell.settings.epochs}
    reused = {trial.run_id for trial in trials} - untrained
    clauses = [f"{counted(len(untrained), 'run')} to train", f"{len(reused):,} reused"]
    if samples_to_draw:
        about = "About " if plan.studies[0].search.budget else ""
        clauses.insert(0, f"{about}{counted(samples_to_draw, 'sample')} to draw")
    if unmeasured := sum(job.runs.keys() <= reused for job in jobs_for(trials)):
        clauses.append(f"of which {unmeasured:,} still to evaluate")
    out.print(f"{', '.join(clauses)}.")


def _print_epochs_left(trials: list[Trial], epochs: dict[str, int]) -> None:
    """Say why the `epochs` to train are more or fewer than those that the runs lack."""
    lacking = {t.run_id or "": t.cell.settings.epochs - t.epochs_done for t in trials}
    if retrained := sum(left > lacking[run_id] for run_id, left in epochs.items()):
        out.print(f"To keep their earlier epochs, it trains {counted(retrained, 'run')} again.")
    elif continued := sum(left < lacking[run_id] for run_id, left in epochs.items()):
        runs = f"{continued:,} runs go on from shorter ones"
        if continued == 1:
            runs = "1 run goes on from a shorter one"
        total = counted(sum(epochs.values()), "epoch")
        usual = sum(lacking[run_id] for run_id in epochs)
        out.print(f"{runs}, which leaves {total} to train in place of {usual:,}.")
