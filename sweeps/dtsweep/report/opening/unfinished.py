"""The opening of a sweep that has not ended. It says only what later results cannot contradict."""

from collections.abc import Iterator

from dtsweep.report.opening.phrases import name_of, score_on_test
from dtsweep.report.report_data import ReportData
from dtsweep.text.words import counted, listing


def progress_so_far(report: ReportData) -> Iterator[str]:
    """Say what is done, which cell leads so far, and what is missing."""
    trials = [trial for results in report.sweeps for trial in results.trials]
    done = f"{sum(trial.done for trial in trials):,} of {counted(len(trials), 'trial')}"
    yield f"The sweep is not finished: it has done {done}."
    if report.headline:
        best, *others = report.headline.ranking
        if level := [group for group in others if group.mean == best.mean]:
            names = listing([name_of(group) for group in (best, *level)])
            yield f"So far, {names} are level, with {score_on_test(best)}."
        else:
            seeds = f"{len(best.scores):,} of {counted(len(best.trials), 'seed')}"
            verb = "leads with" if others else "has"
            yield f"So far, {name_of(best)} {verb} {score_on_test(best)}, from {seeds}."
    ended = {label: [trial.done for trial in seeds] for label, seeds in report.cells.items()}
    if cells := [label for label in ended if not any(ended[label])]:
        yield f"No run of {listing(cells)} has ended."
    if cells := [label for label in ended if any(ended[label]) and not all(ended[label])]:
        yield f"Some seeds of {listing(cells)} are missing."
    if any(results.sweep.studies and not results.sweep.searched for results in report.sweeps):
        yield "The search has more samples to try."
    yield "Nothing is settled until all is in."
