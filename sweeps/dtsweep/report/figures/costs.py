"""What each cell's accuracy cost, and whether a winner had more to spend than its rival."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dtsweep.analysis.groups import Group
from dtsweep.report.figures.plots import Plot, Series, log_spaced_reads, marks_among
from dtsweep.report.opening.phrases import name_of

UNEVEN = 1.2
MOST_POINTS, MOST_WITH_SEEDS = 40, 8
UNITS = ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP")
CAPTION = (
    "A test's operations are those of one example, up to each iteration. Training's are those of "
    "a run's losses and gradients. Higher and further left is better."
)


def advantages(winner: Group, rivals: Sequence[Group]) -> Iterator[str]:
    for rival in rivals:
        pairs = {
            "parameters": (winner.parameters, rival.parameters),
            "operations in training": (winner.train_flops, rival.train_flops),
        }
        ratios = {name: own / its for name, (own, its) in pairs.items() if own and its}
        more = [f"{n:,.1f} times the {name}" for name, n in ratios.items() if n > UNEVEN]
        if winner.cell.parents and not rival.cell.parents:
            more.append("the training of its parent")
        if more:
            had = f"{name_of(winner)} had {' and '.join(more)}"
            yield f"Against {name_of(rival)}, {had}, which may account for its lead."


def plots(groups: Sequence[Group]) -> list[Plot]:
    counted = [group for group in groups if group.flops is not None]
    in_training = [
        Series(g.label, [g.train_flops], [g.scores], "points", **marks_among([g]))
        for g in counted
        if g.train_flops
    ]
    in_a_test = [_in_a_test(each, len(counted) <= MOST_WITH_SEEDS) for each in counted]
    found = (("a test", in_a_test), ("training", in_training))
    return [_plot(what, own) for what, own in found if own and min(s.x[0] for s in own) > 0]


def _in_a_test(group: Group, with_seeds: bool) -> Series:
    reads = log_spaced_reads(group, MOST_POINTS)
    assert group.flops is not None
    work = group.flops[:, reads].mean(axis=0).tolist()
    curves = group.scored_curves[:, reads]
    scores = (curves if with_seeds else curves.mean(axis=0, keepdims=True)).T.tolist()
    return Series(group.label, work, scores, **marks_among([group], [len(reads) - 1]))


def _plot(what: str, series: list[Series]) -> Plot:
    least, most = min(each.x[0] for each in series), max(each.x[-1] for each in series)
    power = min(len(UNITS) - 1, (len(str(int(most))) - 1) // 3)
    scaled = [replace(each, x=[x / 1000**power for x in each.x]) for each in series]
    label = f"{UNITS[power]} in {what}"
    return Plot(label, "Accuracy", scaled, shares=True, log_x=most > 10 * least, whole=True)
