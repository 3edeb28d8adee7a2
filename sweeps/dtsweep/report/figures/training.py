"""How training went, and where it ran."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from dtcore.results.records import Epoch
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.store.records import RunRecord
from dtsweep.store.status import Trial
from dtsweep.text.words import duration

MEASURES = {
    "loss": "Training loss",
    "grad_norm": "Gradient norm",
    "val_accuracy": "Validation accuracy",
    "steps": "Mean steps",
}


def history_plots(cells: Mapping[str, Sequence[Trial]]) -> list[Plot]:
    """A plot for each measure of training. An epoch shows the seeds with a finite value."""
    records = (trial.record for trials in cells.values() for trial in trials if trial.record)
    terms, plots = {n: n for each in records for epoch in each.history for n in epoch.terms}, []
    for measure, name in (MEASURES | terms).items():
        series = []
        for label, trials in cells.items():
            runs = {str(trial.seed): trial.record.history for trial in trials if trial.record}
            own = ([_value(epoch, measure) for epoch in history] for history in runs.values())
            by_epoch = {
                number: [math.nan if value is None else value for value in values]
                for number, values in enumerate(zip_longest(*own), start=1)
                if any(value is not None for value in values)
            }
            if by_epoch:
                series.append(Series(label, [*by_epoch], [*by_epoch.values()], names=[*runs]))
        if series:
            plot = Plot("Epoch", name, series, shares=measure == "val_accuracy")
            plots.append(_on_a_fit_scale(plot) if measure in ("loss", "grad_norm") else plot)
    return plots


def _value(epoch: Epoch, measure: str) -> float | None:
    return getattr(epoch, measure) if measure in MEASURES else epoch.terms.get(measure)


def _on_a_fit_scale(plot: Plot) -> Plot:
    """Logarithmic where the range is wide, and not stretched by a few runs that blow up."""
    values = sorted(v for each in plot.series for seeds in each.seeds for v in seeds if v > 0)
    if not values or values[-1] < 10 * values[0]:
        return plot
    return replace(plot, log_y=True, ceiling=100 * values[len(values) * 9 // 10])


def machine_table(trials: Iterable[Trial]) -> Table | None:
    """A run that moved counts in each place, with the time that it spent there."""
    records: dict[str | None, RunRecord] = {t.run_id: t.record for t in trials if t.record}
    spent: dict[tuple[str, ...], dict[str | None, float]] = defaultdict(lambda: defaultdict(float))
    for run_id, record in records.items():
        ends = [segment.first_epoch for segment in record.segments[1:]]
        for segment, end in zip(record.segments, [*ends, None], strict=False):
            versions = ", ".join(f"{name} {version}" for name, version in segment.versions.items())
            way = (segment.node, segment.device, segment.precision, segment.commit or "", versions)
            spent[way][run_id] += sum(e.seconds for e in record.history[segment.first_epoch : end])
    if not spent:
        return None
    node, device, precision, commit, libraries = (
        [*map(Entry, c)] for c in zip(*spent, strict=True)
    )
    times = [sum(runs.values()) for runs in spent.values()]
    columns = {
        "Node": node,
        "Device": device,
        "Precision": precision,
        "Runs": [Entry.number(len(runs)) for runs in spent.values()],
        "Training time": [Entry(duration(seconds), seconds) for seconds in times],
        "Commit": commit,
        "Versions": libraries,
    }
    return Table("Runs and time by node and device", columns)
