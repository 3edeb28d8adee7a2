"""The data of a search's plots, for one study."""

import itertools
from collections.abc import Collection, Sequence

from dtsweep.report.figures import COLOURS, GREY
from dtsweep.report.plots import Plot, Series
from dtsweep.store.records import Cell, Sample
from dtsweep.words import show

STATE_COLOURS = {"complete": COLOURS[1], "pruned": COLOURS[2], "best so far": COLOURS[0]}
OTHER_COLOURS = dict.fromkeys(("running", "failed", "diverged"), GREY)

RANGES = ("uniform", "log_uniform", "int")

Drawn = tuple[Cell, Sample]


def progress(samples: Sequence[Drawn]) -> list[Plot]:
    """The best complete sample against the epochs spent, and each one's way through the rungs."""
    spent = itertools.accumulate(len(c.runs) * max(s.scores, default=0) for c, s in samples)
    ends = [
        (cost, s.state, s.score.accuracy)
        for cost, (_, s) in zip(spent, samples, strict=True)
        if s.score
    ]
    complete = [(cost, score) for cost, state, score in ends if state == "complete"]
    if not ends:
        return []
    best = [[score] for score in itertools.accumulate((score for _, score in complete), max)]
    costs = [cost for cost, _ in complete]
    so_far = (
        [Series("best so far", [*costs, ends[-1][0]], [*best, best[-1]], "stairs")] if best else []
    )
    each = [Series(state, [cost], [[score]], "points") for cost, state, score in ends]
    ways = [
        Series(sample.state, list(sample.scores), [[s.accuracy] for s in sample.scores.values()])
        for _, sample in samples
        if sample.scores
    ]
    plots = [
        Plot("Epochs spent", "Objective", [*so_far, *each], shares=True, title="Against cost"),
        Plot("Epoch", "Objective", ways, shares=True, title="Each sample, to where it stopped"),
    ]
    return plots if any(len(way.x) > 1 for way in ways) else plots[:1]


def parameters(
    samples: Sequence[Drawn], ranges: Collection[str], logs: Collection[str]
) -> list[Plot]:
    """A pruned sample shows its objective when it was stopped."""
    plots = []
    for name in dict.fromkeys(name for _, sample in samples for name in sample.parameters):
        scored = [
            (sample.state, cell.settings.value(name), sample.score.accuracy)
            for cell, sample in samples
            if name in sample.parameters and sample.score and sample.state in STATE_COLOURS
        ]
        ticks = [] if name in ranges else sorted({show(value) for _, value, _ in scored})
        series = [
            Series(
                state,
                [ticks.index(show(value)) if ticks else value for _, value, _ in own],
                [[score] for *_, score in own],
                "points",
            )
            for state in ("pruned", "complete")
            if (own := [each for each in scored if each[0] == state])
        ]
        if series:
            plots.append(Plot(name, "Objective", series, True, log_x=name in logs, ticks=ticks))
    return plots
