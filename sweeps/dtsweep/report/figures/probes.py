"""The plots of the probes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from dtsweep.report.figures.plots import Plot, Series
from dtsweep.store.measurements import ProbeResult
from dtsweep.store.status import Trial
from dtsweep.text.words import counted, listing, percent, show

METRICS = {
    "score": "Asymptotic alignment",
    "accuracy": "Accuracy",
    "state_change": "Change of the state (L2)",
    "recovery_iterations": "Iterations to recover",
    "recovered": "Recovered",
    "bit_changes": "Bits changed in all",
    "bit_changes_per_iteration": "Bits changed in an iteration",
}
CAPTIONS = {
    "alignment": "The cosine between an input's final state and the one that it reaches from "
    "another input's. At 1, where the net ends does not depend on where it starts.",
    "bit_flip": "One input bit is flipped in a solved example, and the state is kept. Only "
    "examples that recover are in the means of iterations and of changes.",
    "perturb": "The state is changed at the dotted line, and the net goes on.",
    "convergence": "A line that falls is a state that settles. One that ends early has overflowed.",
}


def by_probe(cells: Mapping[str, Sequence[Trial]]) -> dict[str, dict[str, list[ProbeResult]]]:
    """Gather the seeds' results by the probe's name, and then by the cell's label."""
    results: dict[str, dict[str, list[ProbeResult]]] = defaultdict(lambda: defaultdict(list))
    for label, trials in cells.items():
        for trial in trials:
            for name, result in trial.probed.items():
                results[name][label].append(result)
    return results


def probe_plots(results: Mapping[str, Sequence[ProbeResult]]) -> list[Plot]:
    """Plot each metric against the iteration, or against the flipped bit."""
    first = next(iter(results.values()))[0]
    flips = first.probe.options.kind == "bit_flip"
    plots = []
    for metric in (name for name in first.readings.metrics if name != "solved"):
        series = [_series(label, seeds, metric) for label, seeds in results.items()]
        plot = Plot(
            "Flipped bit" if flips else "Iteration",
            METRICS[metric],
            series,
            percent=metric in ("accuracy", "recovered"),
            up_to_100=True,
            log_y=metric == "state_change" and any((line.values > 0).any() for line in series),
            event_x=None if flips else first.probe.options.after,
        )
        plots.append(plot)
    return plots


def alignment_plot(
    results: Mapping[str, Sequence[ProbeResult]], cells: Mapping[str, Sequence[Trial]]
) -> list[Plot]:
    """Plot alignment against the one axis in which the cells differ, or else cell by cell."""
    probed = [cells[label][0].cell for label in results]
    (axes, _), *others = {(cell.axes, cell.arm) for cell in probed}
    if len(axes) == 1 and not others:
        x_label, ticks = axes[0], [show(*cell.values(axes).values()) for cell in probed]
    else:
        x_label, ticks = "", list(results)
    series = [
        Series(label, [x], _series(label, seeds, "score").seeds[:1])
        for x, (label, seeds) in enumerate(results.items())
    ]
    return [Plot(x_label, METRICS["score"], series, ticks=ticks)]


def left_out(results: Mapping[str, Sequence[ProbeResult]]) -> Iterator[str]:
    """Yield sentences on seeds that have no alignment, and on examples that were not flipped."""
    unaligned, unsolved = [], []
    for label, seeds in results.items():
        metrics = [seed.readings.metrics for seed in seeds]
        if missing := sum(values.get("score") == [None] for values in metrics):
            unaligned.append(f"{label} ({missing} of {counted(len(seeds), 'seed')})")
        shares = [values["solved"][0] or 0 for values in metrics if "solved" in values]
        if min(shares, default=1) < 1:
            unsolved.append(f"{percent(fmean(shares))} for {label}")
    if unaligned:
        yield f"A state that overflowed or vanished has no alignment: {listing(unaligned, 12)}."
    if unsolved:
        yield f"Not every example was solved before its flip, but {listing(unsolved, 12)}."


def _series(label: str, results: Sequence[ProbeResult], metric: str) -> Series:
    seeds = np.array([seed.readings.metrics[metric] for seed in results], dtype=float).T.tolist()
    # A mean of norms would fall where an overflowed seed dropped out, so the line ends there.
    average = np.mean if metric == "state_change" else np.nanmean
    return Series(label, results[0].readings.x, seeds, average=average)
