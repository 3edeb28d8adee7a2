"""The opening of a sweep that has not ended. It says only what later results cannot contradict."""

from dtsweep.report.opening.phrases import name_of, within
from dtsweep.report.report_data import ReportData
from dtsweep.text.words import counted, listing, percent


def standing(subject: ReportData) -> list[str]:
    """What is done, what leads so far, and what is missing."""
    trials = [trial for results in subject.sweeps for trial in results.trials]
    done = f"{sum(trial.done for trial in trials):,} of {counted(len(trials), 'trial')}"
    said = [f"The sweep is not finished: it has done {done}."]
    if contest := subject.headline:
        best, *others = contest.ranking
        top = [best, *(each for each in others if each.mean == best.mean)]
        score = f"{percent(best.mean)} on {best.evaluation.name}{within(best.cut_at)}"
        if len(top) > 1:
            said += [f"So far, {listing(list(map(name_of, top)))} are level, with {score}."]
        else:
            seeds = f"{len(best.scores):,} of {counted(len(best.trials), 'seed')}"
            leads = "leads with" if others else "has"
            said += [f"So far, {name_of(best)} {leads} {score}, from {seeds}."]
    for words, lacks in (
        ("No run of {} has ended.", all),
        ("Some seeds of {} are missing.", _some),
    ):
        cells = [name for name, own in subject.cells.items() if lacks([not t.done for t in own])]
        said += [words.format(listing(cells))] if cells else []
    if any(each.sweep.studies and not each.sweep.searched for each in subject.sweeps):
        said += ["The search has more samples to try."]
    return [*said, "Nothing is settled until all is in."]


def _some(missing: list[bool]) -> bool:
    return any(missing) and not all(missing)
