"""`dtsweep plan`: what would run, what is reused, and for how long."""

import itertools
import logging
from collections import defaultdict
from dataclasses import replace
from typing import Any

from dtcore.config.parts import settings_affecting
from dtsweep.analysis.seed_counts import fewest_seeds, rows_among
from dtsweep.cells.net_facts import facts_of
from dtsweep.cli.status import trial_facts
from dtsweep.jobs.backlog import jobs_for
from dtsweep.launch.cluster import local_cpus
from dtsweep.plan.estimate.cost import Timing
from dtsweep.plan.estimate.forecast import (
    Estimate,
    Work,
    earlier_timings,
    epochs_left,
    estimate,
    remaining_work,
)
from dtsweep.plan.estimate.timing import time_updates
from dtsweep.plan.make_plan import Plan
from dtsweep.plan.why import Nearest, Neighbours
from dtsweep.search.earlier_samples import remembered
from dtsweep.search.studies import Study
from dtsweep.store.catalog import Catalog
from dtsweep.store.scores import METRICS
from dtsweep.store.status import Trial, count_states, lost_weights, trials_of
from dtsweep.store.store import Store
from dtsweep.text.captured_output import captured
from dtsweep.text.terminal import out, print_json, print_table
from dtsweep.text.words import assignments, counted, duration, show

MOST_ROWS = 40

log = logging.getLogger(__name__)


def show_plan(
    plan: Plan, store: Store, catalog: Catalog, *, measure: bool, why: bool, as_json: bool
) -> None:
    missing = plan.missing_data(catalog)
    for warning in (*plan.warnings, *missing):
        log.warning(warning)
    whole = plan
    if plan.first_seeds:
        from dtsweep.analysis.more_seeds import at_next_look  # scipy takes a while to load.

        plan = replace(plan, sweep=at_next_look(plan.sweep, plan.first_seeds, store))
    cells, to_draw = plan.chosen_cells, 0
    for study in plan.chosen_studies:
        samples = remembered(study, plan.sweep.name, store) or store.samples(
            plan.sweep.name, study.id
        )
        to_draw += (left := len(study.numbers_left(samples)))
        cells += [*samples, *(() if left else study.finalists(samples))]
    trials = trials_of(cells, store)

    if lost := lost_weights(trials):
        log.warning(lost)

    most = trials_of(whole.chosen_cells, store) if plan.sweep.growing else trials
    work = [] if missing else remaining_work(plan, trials, store, catalog)
    most_work = remaining_work(whole, most, store, catalog) if work and plan.sweep.growing else work
    timings = _timings(most_work, store, catalog, measure) if work else []
    time = estimate(work, timings, local_cpus()) if work else None
    longest = estimate(most_work, timings, local_cpus()) if time and plan.sweep.growing else time

    epochs = epochs_left(trials, store, catalog)
    new = [t for t in trials if why and t.run_id and not t.record and t.cell.trains]
    stored = Neighbours(store, catalog)
    if as_json:
        unknown = None if work or missing else 0
        facts: dict[str, Any] = {
            "trials": list(map(trial_facts, trials)),
            "samples_to_draw": to_draw,
            "epochs_to_train": sum(epochs.values()),
        }
        facts |= {"seconds": time.seconds if time else unknown, "most_trials": len(most)}
        if why:
            facts["why"] = {t.run_id: near and near._asdict() for t, near in _nearest(new, stored)}
        print_json(facts | {"most_seconds": longest.seconds if longest else unknown})
        return
    (_describe_search if plan.studies else _describe_grid)(plan, trials)
    for sentence in plan.matches[:MOST_ROWS]:
        out.print(sentence)
    _say_left_out(len(plan.matches), "more choice")
    if why:
        _say_why(new, stored)
    if shortage := _too_few_seeds(whole):
        out.print(shortage, style="yellow")
    if not missing:
        out.print(_what_is_left(trials, to_draw) + _going_on(trials, epochs))
    if work:
        out.print(_how_long(time, measure))
    if time and any(test.most for trial in trials for test in trial.cell.evaluations):
        out.print("Tests count at their first length, and go on while a run is still changing.")
    if len(most) > len(trials):
        cost = f", {len(most_work):,} of them to do" * bool(work)
        cost += f", in about {duration(longest.seconds)}" if longest else ""
        out.print(f"That is the least. With every seed, it is {counted(len(most), 'trial')}{cost}.")


def _say_left_out(rows: int, one: str, several: str = "") -> None:
    if (more := rows - MOST_ROWS) > 0:
        out.print(f"... and {more:,} {one if more == 1 else several or f'{one}s'}.")


def _nearest(new: list[Trial], stored: Neighbours) -> list[tuple[Trial, Nearest | None]]:
    return [(trial, stored.nearest(trial.cell.settings_at(trial.seed))) for trial in new]


def _say_why(new: list[Trial], stored: Neighbours) -> None:
    rows = [
        [trial.label, near.run_id, "; ".join(near.differences)]
        if near
        else [trial.label, "none", f"no run of {trial.cell.settings.problem} is stored"]
        for trial, near in _nearest(new[:MOST_ROWS], stored)
    ]
    if rows:
        out.print()
        print_table(["New trial", "Nearest stored run", "What differs"], rows)
    if len(new) > MOST_ROWS:
        out.print(f"... and {counted(len(new) - MOST_ROWS, 'more trial')}. --json has them all.")
    out.print("" if new else "No trial that is known so far is new.")


def _too_few_seeds(plan: Plan) -> str:
    """For the evaluation that has the fewest comparisons to be corrected for."""
    panels = defaultdict(list)
    for cell in (*plan.sweep.cells, *(study.finalist_template for study in plan.studies)):
        for evaluation in cell.evaluations:
            panels[evaluation.name].append(cell)
    if not (compared := [cells for cells in panels.values() if len(cells) > 1]):
        return ""
    rows = min(rows_among(cells, plan.sweep.baseline) for cells in compared)
    seeds = max(len(cell.runs) for cells in compared for cell in cells)
    if seeds >= (fewest := fewest_seeds(rows, plan.sweep.looks)):
        return ""
    return (
        f"With {counted(seeds, 'seed')}, no cell can be called better than the baseline, whatever "
        f"the results. A verdict in this sweep needs at least {fewest}."
    )


def _timings(work: list[Work], store: Store, catalog: Catalog, measure: bool) -> list[Timing]:
    with captured():
        return time_updates(work, catalog) if measure else earlier_timings(store, work)


def _describe_grid(plan: Plan, trials: list[Trial]) -> None:
    cells, varied = plan.chosen_cells, plan.sweep.varied()
    title = f"{counted(len(trials), 'trial')} in {counted(len(cells), 'cell')}"
    out.print(f"{plan.sweep.name}: {title}\n", style="bold")
    by_cell = itertools.groupby(trials, key=lambda trial: id(trial.cell))
    rows = [
        [
            cell.arm,
            *map(show, cell.values(tuple(varied)).values()),
            cell.net.parameters and f"{cell.net.parameters:,}",
            count_states(own),
        ]
        for cell, (_, own) in zip(cells[:MOST_ROWS], by_cell, strict=False)
    ]
    print_table(["Arm", *varied, ">Parameters", "Trials"], rows)
    if len(cells) > MOST_ROWS:
        out.print(
            f"... and {counted(len(cells) - MOST_ROWS, 'more cell')}. --json lists every trial."
        )
    names = dict.fromkeys(evaluation.name for cell in cells for evaluation in cell.evaluations)
    out.print(f"\nVaries: {', '.join(varied) or 'only the seed'}\nTests on: {'; '.join(names)}")
    for reference in dict.fromkeys(filter(None, (cell.settings.init_from for cell in cells))):
        out.print(f"Fine-tunes: {reference}")
    if probes := dict.fromkeys(probe.name for cell in cells for probe in cell.probes):
        out.print(f"Probes: {'; '.join(probes)}")


def _describe_search(plan: Plan, trials: list[Trial]) -> None:
    studies = plan.chosen_studies
    first = studies[0]
    budget = f"{counted(first.search.samples, 'sample')} of {counted(len(first.seeds), 'seed')}"
    out.print(f"{plan.sweep.name}: a search with {budget} in each study\n", style="bold")
    arms: dict[tuple[str, ...], dict[str, None]] = defaultdict(dict)
    for study in studies:
        for each in study.space.parameters:
            arms[each.name, each.text, assignments(each.when)][study.blueprint.arm] = None
    everyone = len({study.blueprint.arm for study in studies})
    print_table(
        ["Varies", "Over", "When", *["Arms"] * (everyone > 1)],
        ([*row, *[", ".join(own)] * (everyone > 1)] for row, own in arms.items()),
    )
    tests = (each.name.removeprefix("objective: ") for each in first.template.objectives)
    against = f", against {first.search.cost}" if first.search.cost else ""
    out.print(
        f"\nObjective: {METRICS[first.search.objective.metric]} on {'; '.join(tests)}{against}\n"
    )
    rows = [
        [
            study.template.place,
            _parameter_range(study),
            ", ".join(map(str, study.rungs(_most_epochs(study)))) or "never",
            count_states(t for t in trials if t.cell.sample and t.cell.sample.study == study.id),
        ]
        for study in studies[:MOST_ROWS]
    ]
    print_table(["Study", ">Parameters", "Pruned after epochs", "Trials"], rows)
    _say_left_out(len(studies), "more study", "more studies")
    samples = (trial.cell.sample for trial in trials if trial.cell.sample)
    if known := {(each.study, each.number) for each in samples if not each.is_own}:
        out.print(f"It knows of {counted(len(known), 'sample')} from earlier searches.")
    out.print()


def _most_epochs(study: Study) -> int:
    return max(corner.settings().epochs for corner in study.space.corners(("epochs",)))


def _parameter_range(study: Study) -> str:
    corners = study.space.corners((*settings_affecting("net"), *study.blueprint.own))
    found = (facts_of(corner.settings()).parameters for corner in corners)
    counts = sorted(filter(None, found))
    return " to ".join(f"{count:,}" for count in dict.fromkeys(counts[:1] + counts[-1:]))


def _what_is_left(trials: list[Trial], to_draw: int) -> str:
    untrained = {t.run_id for t in trials if not t.done and t.epochs_done < t.cell.settings.epochs}
    reused = {trial.run_id for trial in trials} - untrained
    unmeasured = [job for job in jobs_for(trials) if job.runs.keys() <= reused]
    return (
        (f"{counted(to_draw, 'sample')} to draw, " if to_draw else "")
        + f"{counted(len(untrained), 'run')} to train, {len(reused):,} reused"
        + (f", of which {len(unmeasured):,} still to evaluate." if unmeasured else ".")
    )


def _going_on(trials: list[Trial], epochs: dict[str, int]) -> str:
    alone = {t.run_id or "": t.cell.settings.epochs - t.epochs_done for t in trials}
    if again := sum(left > alone[key] for key, left in epochs.items()):
        return f"\nTo keep their earlier epochs, it trains {counted(again, 'run')} again."
    if not (count := sum(left < alone[key] for key, left in epochs.items())):
        return ""
    who = (
        "1 run goes on from a shorter one"
        if count == 1
        else f"{count:,} runs go on from shorter ones"
    )
    total, without = sum(epochs.values()), sum(alone[key] for key in epochs)
    return f"\n{who}, which leaves {counted(total, 'epoch')} to train in place of {without:,}."


def _how_long(time: Estimate | None, measured: bool) -> str:
    if time is None:
        return "Add --measure for an estimate of the time."
    return (
        f"About {duration(time.seconds)} here, {time.at_once} at a time "
        f"({duration(time.trial_seconds)} of trials), "
        f"going by {'a few timed updates' if measured else 'earlier runs'}."
    )
