"""The tables of one evaluation."""

from collections.abc import Mapping, Sequence

from dtsweep.analysis.comparisons import Baselines, Difference, difference
from dtsweep.analysis.groups import SUCCESS, Group, extra_statistics
from dtsweep.report.blocks import Entry, Table
from dtsweep.store.status import tally
from dtsweep.words import counted, duration, percent, points

EXTRA_HEADINGS = {"steps": "Mean steps", "bits": "Bits per character"}


def score_table(name: str, groups: Sequence[Group], colours: Mapping[str, str]) -> Table:
    def seeds(group: Group) -> Entry:
        measured, asked = len(group.measured), len(group.trials)
        return Entry(str(measured) if measured == asked else f"{measured} of {asked}", measured)

    def span(group: Group) -> Entry:
        low, high = group.statistics["final_low"], group.statistics["final_high"]
        return Entry(tally(group.trials) if low is None else f"{percent(low)} to {percent(high)}")

    def time(seconds: float | None) -> Entry:
        return Entry() if seconds is None else Entry(duration(seconds), seconds)

    columns: dict[str, Sequence[Entry]] = {
        "Arm": _labels(groups, colours),
        "Seeds": [seeds(group) for group in groups],
        "Final": _shares(groups, "final"),
        "95% interval": [span(group) for group in groups],
        "Peak": _shares(groups, "peak"),
        "Peak at": [Entry.number(group.statistics["peak_iteration"]) for group in groups],
        "Seeds that succeed": [Entry.share(group.succeeded) for group in groups],
    }
    for extra in extra_statistics(groups):
        columns[EXTRA_HEADINGS[extra]] = [Entry.number(g.statistics[extra], ".2f") for g in groups]
    columns["Training time"] = [time(group.train_seconds) for group in groups]
    sizes = dict.fromkeys((g.evaluation.iterations, g.evaluation.selection.count) for g in groups)
    tests = "; ".join(
        counted(iterations, "iteration") + f" on {counted(count, 'example')}" * bool(count)
        for iterations, count in list(sizes)[:4]
    )
    caption = (
        f"Tested for {tests}{'; and others' * (len(sizes) > 4)}. Final is the mean over seeds "
        "at the last iteration, and Peak the mean of each seed's best. A seed succeeds if it ends "
        f"at {SUCCESS:.0%} or more. The time is that of one run."
    )
    return Table(f"Accuracy on {name}", columns, caption)


def comparison_table(
    name: str, groups: Sequence[Group], baselines: Baselines, colours: Mapping[str, str]
) -> Table | None:
    if not (pairs := [(group, other) for group in groups if (other := baselines.of(group))]):
        return None
    found = [difference(*pair) for pair in pairs]
    columns = {
        "Arm": _labels([group for group, _ in pairs], colours),
        "Against": [Entry(other.label) for _, other in pairs],
        "Difference": [Entry(points(each.mean), each.mean) for each in found],
        "95% interval": [Entry(f"{points(each.low)} to {points(each.high)}") for each in found],
        "Seeds ahead, behind, level": [_counts(each) for each in found],
        "Sign test": [
            Entry.number(each.sign_test if each.pairs else None, ".2g") for each in found
        ],
    }
    caption = (
        "Final accuracy in percentage points, paired by seed. The interval allows for a seed "
        "that was not seen. The sign test is the chance of so uneven a count if neither were "
        "better. Nothing is corrected for the number of rows."
    )
    return Table(f"Against the baseline on {name}", columns, caption, folded=len(pairs) > 24)


def filter_table(name: str, groups: Sequence[Group], colours: Mapping[str, str]) -> Table:
    fitted = [group.fitted for group in groups]
    columns = {
        "Arm": _labels(groups, colours),
        "Runs": [Entry.number(len(group.measured)) for group in groups],
        "Kept": [Entry.number(len(group.measured)) for group in fitted],
        "Final, all": _shares(groups, "final"),
        "Final, kept": _shares(fitted, "final"),
        "Peak, all": _shares(groups, "peak"),
        "Peak, kept": _shares(fitted, "peak"),
    }
    title = f"With and without the papers' filter on {name}"
    return Table(title, columns, folded=len(groups) > 24)


def _labels(groups: Sequence[Group], colours: Mapping[str, str]) -> list[Entry]:
    return [Entry(group.label, colour=colours[group.label]) for group in groups]


def _shares(groups: Sequence[Group], statistic: str) -> list[Entry]:
    return [Entry.share(group.statistics[statistic]) for group in groups]


def _counts(found: Difference) -> Entry:
    level = found.pairs - found.ahead - found.behind
    return Entry(f"{found.ahead}, {found.behind}, {level}" if found.pairs else "unpaired")
