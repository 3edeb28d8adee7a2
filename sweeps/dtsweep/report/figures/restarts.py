"""Whether work is better spent on more iterations or on more restarts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dtsweep.analysis.groups import Group
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import Plot, Series, log_spaced
from dtsweep.store.scores import Floats
from dtsweep.text.words import counted, percent

MOST_CELLS, MOST_POINTS = 4, 200
NO_NOISE = "One run without noise"
NO_PLAIN_TEST = "A run without noise may beat them all. To see it, add this test without restarts."
CEILING = "Ceiling: any restart was right"
CAPTION = (
    "Work is iterations times restarts, so at any work the highest line is the better buy. The "
    "ceiling needs the targets to pick a restart, and so is no result of the net's."
)


def without_noise(group: Group, groups: Iterable[Group]) -> Group | None:
    """Find the cell's longest plain test on the same kind of examples, with the same weights."""

    def key(other: Group) -> object:
        test = other.evaluation
        return other.label, replace(test.selection, count=0), test.checkpoint

    alike = (g for g in groups if g.measured and not g.evaluation.restarts and key(g) == key(group))
    return max(alike, key=lambda other: other.length, default=None)


def against_work(group: Group, plain: Group | None) -> Plot:
    indices = log_spaced(len(group.iterations), MOST_POINTS)

    def line(label: str, count: int, curves: Floats) -> Series:
        work = [count * group.iterations[index] for index in indices]
        return Series(label, work, curves[:, indices].T.tolist())

    lines = [line(counted(n, "restart"), n, curves) for n, curves in _by_count(group).items()]
    lines = lines[:1] + lines[1:][-6:]  # There are no more colours.
    if plain:
        shown = log_spaced(len(plain.iterations), MOST_POINTS)
        work_done = [plain.iterations[index] for index in shown]
        lines.insert(0, Series(NO_NOISE, work_done, plain.scored_curves[:, shown].T.tolist()))
    if (ceilings := _ceilings(group)) is not None:
        lines.append(line(CEILING, group.evaluation.runs, ceilings))
    work = "Work: iterations \u00d7 restarts"
    return Plot(
        work, "Accuracy", lines, percent=True, up_to_100=True, log_x=True, title=group.label
    )


def at_equal_work(group: Group) -> dict[int, float]:
    """Return the mean accuracy of each count of restarts, if they share one run's iterations."""
    return {
        count: float(curves[:, group.length // count - 1].mean())
        for count, curves in _by_count(group).items()
        if count <= group.length
    }


def table(name: str, groups: Sequence[Group], plain: Mapping[str, Group | None]) -> Table:
    rows = [_row(group, plain[group.label]) for group in groups]
    columns = {heading: [row[heading] for row in rows] for heading in rows[0]}
    caption = (
        "A split is restarts times iterations, with no more work than one run. The best is "
        "picked on this test, which flatters it a little. The last two columns take every restart "
        "to the end, and the ceiling counts an example if any of them was right."
    )
    return Table(f"Restarts at equal work, on {name}", columns, caption)


def sentence(group: Group, plain: Group | None) -> str:
    one, restarts = at_equal_work(group)[1], group.evaluation.runs
    without = NO_PLAIN_TEST
    if plain:
        length = min(plain.length, group.length)
        score = percent(plain.within(length).mean)
        without = f"One run without noise scores {score} in {counted(length, 'iteration')}."
    return (
        f"For {group.label}, one noisy run scores {percent(one)}, and {restarts:,} restarts score "
        f"{percent(group.mean)} for {restarts:,} times the work. {without}"
    )


def _at_length(plain: Group | None, length: int) -> float | None:
    return plain.within(length).mean if plain else None


def _row(group: Group, plain: Group | None) -> dict[str, Entry]:
    accuracies, ceilings = at_equal_work(group), _ceilings(group)
    best = max(accuracies, key=accuracies.__getitem__)
    split, score = Entry(f"{best:,} \u00d7 {group.length // best:,}", best), accuracies[best]
    if (without := _at_length(plain, group.length)) is not None and without >= score:
        split, score = Entry("no noise", 0), without
    return {
        "Cell": Entry(group.label),
        "Iterations": Entry.number(group.length),
        "No noise": Entry.share(without),
        "One noisy run": Entry.share(accuracies[1]),
        "Best split": split,
        "Its accuracy": Entry.share(score),
        "All restarts": Entry.share(group.mean),
        "Ceiling": Entry.share(None if ceilings is None else float(ceilings[:, -1].mean())),
    }


def _by_count(group: Group) -> dict[int, Floats]:
    by_count = zip(*(result.by_restarts for result in group.measured), strict=True)
    return {seeds[0].count: _scored(group, [s.accuracy for s in seeds]) for seeds in by_count}


def _ceilings(group: Group) -> Floats | None:
    curves = [result.by_restarts[-1].ceiling for result in group.measured]
    return _scored(group, curves) if curves[0] else None


def _scored(group: Group, curves: Sequence[Sequence[float]]) -> Floats:
    """Return `[seeds, iterations]`, with a row of zeros for each seed that diverged."""
    return np.pad(list(map(group.held, curves)), [(0, group.count("diverged")), (0, 0)])
