"""What a reader must know before trusting a sweep's figures. No run is left out silently."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dtsweep.analysis.groups import Group
from dtsweep.analysis.tables import Results
from dtsweep.report.opening.close_calls import overtaken, ties
from dtsweep.store.status import Trial, lost_weights
from dtsweep.text.words import counted, percent


@dataclass(frozen=True)
class Note:
    text: str
    details: tuple[str, ...] = ()


def notes(results: Results) -> list[Note]:
    trials, sweep, found = results.trials, results.sweep, []

    def about(chosen: list[Trial], what: str) -> None:
        if chosen:
            details = (f"{t.label}: {t.failure.error}" if t.failure else t.label for t in chosen)
            found.append(Note(f"{counted(len(chosen), 'trial')} {what}", tuple(details)))

    about([t for t in trials if t.state == "failed"], "failed. Run the sweep again to retry.")
    about([t for t in trials if t.state == "diverged"], "diverged. Such a trial scores 0.")
    about([t for t in trials if not t.done and t.state != "failed"], "had not finished.")
    found += map(Note, filter(None, [lost_weights(trials)]))
    if pruned := sum(trial.state == "pruned" for trial in trials):
        found.append(Note(f"The search pruned {counted(pruned, 'trial')}."))
    if known := Counter(cell.place for cell in sweep.candidates if not cell.sample.is_own):
        text = f"The search knew of {counted(known.total(), 'sample')} from earlier ones."
        uneven = len({known[place] for place in results.studies}) > 1
        text += " Some studies knew more. For equal budgets, use `remember: false`." * uneven
        found.append(Note(text, tuple(f"{place}: {count:,}" for place, count in known.items())))
    if sweep.notices:
        left_out = counted(len(sweep.notices), "run")
        found.append(Note(f"{left_out} could not be used, in whole or in part.", sweep.notices))
    if sweep.studies and not sweep.searched:
        found.append(Note("The search has not had all its samples. Run it again to go on."))
    if any(cell.stage == "best" for cell in sweep.cells):
        text = "The winner is shown on the seeds that chose it, which flatters it. Add `confirm`."
        found.append(Note(text))
    found += map(Note, (*ties(results), *overtaken(results)))
    for reference in dict.fromkeys(filter(None, (c.settings.init_from for c in sweep.cells))):
        tuned = [t for t in trials if t.cell.settings.init_from == reference]
        details = tuple(f"{t.label}: from run {t.cell.parents[t.seed]}" for t in tuned)
        found.append(
            Note(
                f"{counted(len(tuned), 'trial')} started from the weights of {reference}.", details
            )
        )
    found += _of_tests(results)
    if any(len(group.scores) == 1 for group in results.groups):
        found.append(Note("Some figures rest on one seed. Another seed may give another result."))
    if any(group.evaluation.recorded for group in results.groups):
        text = "Imported runs show upstream's own curves, of the last epoch and its test examples."
        found.append(Note(text))

    segments = [segment for trial in trials if trial.record for segment in trial.record.segments]
    found += map(
        Note, dict.fromkeys(warning for segment in segments for warning in segment.warnings)
    )
    automatic = [t.record for t in trials if t.record and t.cell.settings.precision == "auto"]
    if len({segment.precision for record in automatic for segment in record.segments}) > 1:
        found.append(Note("`precision: auto` was not the same on all nodes."))
    return found


def _of_tests(results: Results) -> Iterator[Note]:
    """Tests that were cut short, or whose examples had a part in making the runs."""

    def about(chosen: list[Group], what: str, detail: Callable[[Group], str]) -> Iterator[Note]:
        if chosen:
            details = (f"{each.label} on {each.evaluation.name}: {detail(each)}" for each in chosen)
            yield Note(f"In {counted(len(chosen), 'result')}, {what}", tuple(details))

    def share(group: Group) -> str:
        return percent(group.seen or 0)

    groups = results.groups
    yield from about(
        [group for group in groups if group.cut_short],
        "a seed was still changing when its test ended. More iterations may give another score.",
        lambda group: f"{counted(group.cut_short, 'seed')}, at iteration {group.cut_at:,}",
    )
    yield from about(
        [group for group in groups if any(each.left_out for each in group.measured)],
        "examples that a run was trained or chosen on are left out of its score.",
        share,
    )
    yield from about(
        [group for group in groups if group.scored_on_seen],
        "runs are scored on examples that they were trained or chosen on.",
        share,
    )
    yield from about(
        [group for group in groups if any(each.drifted for each in group.measured)],
        "an epoch's weights are from a second training, which rounded otherwise than the run did.",
        lambda group: counted(sum(each.drifted for each in group.measured), "seed"),
    )
    yield from map(Note, results.sweep.unchecked)
