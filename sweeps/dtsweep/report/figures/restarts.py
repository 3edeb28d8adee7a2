"""Whether work is better spent on more iterations or on more restarts."""

from collections.abc import Sequence
from statistics import fmean

from dtsweep.analysis.groups import Group
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import Plot, Series, log_spaced_reads
from dtsweep.text.words import counted, percent

MOST_CELLS, MOST_POINTS = 4, 200
CEILING = "Ceiling: any restart was right"
CAPTION = (
    "Work is iterations times restarts, so at any work the highest line is the better buy. The "
    "ceiling needs the targets to pick a restart, and so is no result of the net's."
)


def restarted(groups: Sequence[Group]) -> list[Group]:
    """Those that had several restarts, from the best down."""
    own = (group for group in groups if group.measured and group.evaluation.runs > 1)
    return sorted(own, key=lambda group: -group.mean)


def against_work(group: Group) -> Plot:
    counts = [each.count for each in group.measured[0].by_restarts]
    reads = log_spaced_reads(group, MOST_POINTS)

    def line(label: str, count: int, seeds: list[list[float]]) -> Series:
        work = [count * group.iterations[read] for read in reads]
        return Series(label, work, [[seed[read] for seed in seeds] for read in reads])

    lines = [line(counted(n, "restart"), n, _seeds(group, at)) for at, n in enumerate(counts)]
    lines = lines[:1] + lines[1:][-6:]  # As many as there are colours.
    if group.measured[0].by_restarts[-1].ceiling:
        lines.append(line(CEILING, counts[-1], _seeds(group, -1, "ceiling")))
    work = "Work: iterations \u00d7 restarts"
    return Plot(work, "Accuracy", lines, shares=True, log_x=True, whole=True, title=group.label)


def at_equal_work(group: Group) -> dict[int, float]:
    """By the count of restarts, the mean accuracy when they share the iterations of one run."""
    counts = enumerate(each.count for each in group.measured[0].by_restarts)
    return {
        count: fmean(seed[group.length // count - 1] for seed in _seeds(group, at))
        for at, count in counts
        if count <= group.length
    }


def table(name: str, groups: Sequence[Group]) -> Table:
    shared = [at_equal_work(group) for group in groups]
    best = [max(own, key=own.__getitem__) for own in shared]
    ceilings = (_seeds(group, -1, "ceiling") for group in groups)
    columns = {
        "Cell": [Entry(group.label) for group in groups],
        "Iterations": [Entry.number(group.length) for group in groups],
        "One run": [Entry.share(own[1]) for own in shared],
        "Best split": [
            Entry(f"{n:,} \u00d7 {g.length // n:,}", n) for n, g in zip(best, groups, strict=True)
        ],
        "Its accuracy": [Entry.share(max(own.values())) for own in shared],
        "All restarts": [Entry.share(group.mean) for group in groups],
        "Ceiling": [Entry.share(fmean(s[-1] for s in own) if own[0] else None) for own in ceilings],
    }
    caption = (
        "A split is restarts times iterations, with no more work than the one run. The best is "
        "picked on this test, which flatters it a little. The last two columns take every restart "
        "to the end, and the ceiling counts an example if any of them was right."
    )
    return Table(f"Restarts at equal work, on {name}", columns, caption)


def sentence(group: Group) -> str:
    one, restarts = at_equal_work(group)[1], group.evaluation.runs
    return (
        f"For {group.label}, one noisy run scores {percent(one)}, and {restarts:,} restarts score "
        f"{percent(group.mean)} for {restarts:,} times the work."
    )


def _seeds(group: Group, place: int, curve: str = "accuracy") -> list[list[float]]:
    """Each seed's curve for one count of restarts. A seed that diverged scores 0."""
    own = [getattr(each.by_restarts[place], curve) for each in group.measured]
    if not own[0]:
        return [[]]
    return [*map(group.held, own), *[[0.0] * len(group.iterations)] * group.count("diverged")]
