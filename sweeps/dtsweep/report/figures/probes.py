"""The data of the probes' plots."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

import numpy as np

from dtsweep.report.figures.plots import Plot, Series
from dtsweep.store.records import ProbeResult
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
    """The seeds' results, by the probe's name and then by the cell's label."""
    found: dict[str, dict[str, list[ProbeResult]]] = defaultdict(lambda: defaultdict(list))
    for label, trials in cells.items():
        for trial in trials:
            for name, probed in trial.probed.items():
                found[name][label].append(probed)
    return found


def probe_plots(results: Mapping[str, Sequence[ProbeResult]]) -> list[Plot]:
    """A plot for each metric, against the iteration or the bit."""
    first = next(iter(results.values()))[0]
    options, flips = first.probe.options, first.probe.options.kind == "bit_flip"
    plots = []
    for metric in (name for name in first.readings.metrics if name != "solved"):
        series = [_series(label, own, metric) for label, own in results.items()]
        positive = any(value > 0 for each in series for seeds in each.seeds for value in seeds)
        plots.append(
            Plot(
                "Flipped bit" if flips else "Iteration",
                METRICS[metric],
                series,
                shares=metric in ("accuracy", "recovered"),
                whole=True,
                log_y=metric == "state_change" and positive,
                mark=None if flips else options.after,
            )
        )
    return plots


def alignment_plot(
    results: Mapping[str, Sequence[ProbeResult]], cells: Mapping[str, Sequence[Trial]]
) -> list[Plot]:
    """Plot alignment against the one axis in which the cells differ, or else cell by cell."""
    chosen = [cells[label][0].cell for label in results]
    scores = [_series("", own, "score").seeds[0] for own in results.values()]
    (axes, _), *others = {(cell.axes, cell.arm) for cell in chosen}
    if len(axes) == 1 and not others:
        x_label, ticks = axes[0], [show(*cell.values(axes).values()) for cell in chosen]
    else:
        x_label, ticks = "", list(results)
    series = [
        Series(label, [x], [seeds], "points")
        for x, (label, seeds) in enumerate(zip(results, scores, strict=True))
    ]
    return [Plot(x_label, METRICS["score"], series, ticks=ticks)]


def left_out(results: Mapping[str, Sequence[ProbeResult]]) -> Iterator[str]:
    """Sentences on the seeds that have no alignment, and on the examples that were not flipped."""
    unaligned, unsolved = [], []
    for label, seeds in results.items():
        metrics = [seed.readings.metrics for seed in seeds]
        if lost := sum(own.get("score") == [None] for own in metrics):
            unaligned.append(f"{label} ({lost} of {counted(len(seeds), 'seed')})")
        shares = [own["solved"][0] or 0 for own in metrics if "solved" in own]
        if min(shares, default=1) < 1:
            unsolved.append(f"{percent(fmean(shares))} for {label}")
    if unaligned:
        yield f"A state that overflowed or vanished has no alignment: {listing(unaligned, 12)}."
    if unsolved:
        yield f"Not every example was solved before its flip, but {listing(unsolved, 12)}."


def _series(label: str, results: Sequence[ProbeResult], metric: str) -> Series:
    """A mean of norms would fall where an overflowed seed dropped out, so there it ends."""
    seeds = np.array([each.readings.metrics[metric] for each in results], dtype=float).T.tolist()
    return Series(label, results[0].readings.x, seeds, needs_all=metric == "state_change")
