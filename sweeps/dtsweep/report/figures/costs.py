"""What each cell's accuracy cost, and whether a winner had more to spend than its rivals."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dtsweep.analysis.groups import Group
from dtsweep.report.figures.plots import Plot, Series, log_spaced
from dtsweep.report.opening.phrases import name_of

UNFAIR_RATIO = 1.2
MOST_POINTS = 40
UNITS = ("FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP", "PFLOP")
CAPTION = (
    "A test's FLOPs are those of one example, up to each iteration. Training's are those of "
    "a run's losses and gradients. Higher and further left is better."
)


def advantages(winner: Group, rivals: Sequence[Group]) -> Iterator[str]:
    """Yield a sentence for each rival that had fewer parameters or less training."""
    for rival in rivals:
        extras = [
            f"{spent / rival_spent:,.1f} times the {cost}"
            for cost, spent, rival_spent in (
                ("parameters", winner.parameters, rival.parameters),
                ("FLOPs in training", winner.train_flops, rival.train_flops),
            )
            if spent and rival_spent and spent / rival_spent > UNFAIR_RATIO
        ]
        if winner.cell.parents and not rival.cell.parents:
            extras.append("the training of its parent")
        if extras:
            had = f"{name_of(winner)} had {' and '.join(extras)}"
            yield f"Against {name_of(rival)}, {had}, which may account for its lead."


def plots(groups: Sequence[Group]) -> list[Plot]:
    """Plot accuracy against the FLOPs of a test, and against those of training."""
    testing, training = [], []
    for group in groups:
        if group.flops is None:
            continue
        indices = log_spaced(len(group.iterations), MOST_POINTS)
        flops = group.flops[:, indices].mean(axis=0).tolist()
        scores = group.scored_curves[:, indices].T.tolist()
        testing.append(Series(group.label, flops, scores, groups=[group]))
        if group.train_flops:
            training.append(
                Series(group.label, [group.train_flops], [group.scores], groups=[group])
            )
    return [
        _plot(stage, series)
        for stage, series in (("a test", testing), ("training", training))
        if series and all(line.x[0] > 0 for line in series)
    ]


def _plot(stage: str, series: list[Series]) -> Plot:
    least, most = min(line.x[0] for line in series), max(line.x[-1] for line in series)
    power = min(len(UNITS) - 1, (len(str(int(most))) - 1) // 3)
    scaled = [replace(line, x=[x / 1000**power for x in line.x]) for line in series]
    label = f"{UNITS[power]} in {stage}"
    return Plot(label, "Accuracy", scaled, percent=True, up_to_100=True, log_x=most > 10 * least)
