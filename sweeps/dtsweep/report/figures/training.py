"""How training went, and where it ran."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest

from dtcore.results.records import Epoch
from dtsweep.report.blocks import Entry, Table
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.store.run_records import RunRecord
from dtsweep.store.status import Trial
from dtsweep.text.words import duration

MEASURES = {
    "loss": "Training loss",
    "grad_norm": "Gradient norm",
    "val_accuracy": "Validation accuracy",
    "steps": "Mean steps",
}


def history_plots(cells: Mapping[str, Sequence[Trial]]) -> list[Plot]:
    """Plot each measure of training, and each term of the loss, against the epoch."""
    histories = {
        label: {str(trial.seed): trial.record.history for trial in trials if trial.record}
        for label, trials in cells.items()
    }
    epochs = (epoch for runs in histories.values() for run in runs.values() for epoch in run)
    terms = {name: name for epoch in epochs for name in epoch.terms}
    plots = []
    for measure, name in (MEASURES | terms).items():
        lines = (_series(label, runs, measure) for label, runs in histories.items())
        if series := [line for line in lines if line.x]:
            plot = Plot("Epoch", name, series, percent=measure == "val_accuracy")
            plots.append(_log_if_wide(plot) if measure in ("loss", "grad_norm") else plot)
    return plots


def _series(label: str, runs: Mapping[str, Sequence[Epoch]], measure: str) -> Series:
    by_seed = ([_value(epoch, measure) for epoch in history] for history in runs.values())
    by_epoch = {
        number: [math.nan if value is None else value for value in values]
        for number, values in enumerate(zip_longest(*by_seed), start=1)
        if any(value is not None for value in values)
    }
    return Series(label, list(by_epoch), list(by_epoch.values()), seed_names=list(runs))


def _value(epoch: Epoch, measure: str) -> float | None:
    return getattr(epoch, measure) if measure in MEASURES else epoch.terms.get(measure)


def _log_if_wide(plot: Plot) -> Plot:
    """Give a wide range a logarithmic axis, which a few runs that blow up do not stretch."""
    values = sorted(v for series in plot.series for seeds in series.seeds for v in seeds if v > 0)
    if not values or values[-1] < 10 * values[0]:
        return plot
    return replace(plot, log_y=True, y_max=100 * values[len(values) * 9 // 10])


def machine_table(trials: Iterable[Trial]) -> Table | None:
    """A run that moved counts on each machine, with the time that it spent there."""
    records: dict[str | None, RunRecord] = {t.run_id: t.record for t in trials if t.record}
    spent: dict[tuple[str, ...], dict[str | None, float]] = defaultdict(lambda: defaultdict(float))
    for run_id, record in records.items():
        ends = [segment.first_epoch for segment in record.segments[1:]]
        for segment, end in zip(record.segments, [*ends, None], strict=False):
            versions = ", ".join(f"{name} {version}" for name, version in segment.versions.items())
            row = (segment.node, segment.device, segment.precision, segment.commit or "", versions)
            spent[row][run_id] += sum(e.seconds for e in record.history[segment.first_epoch : end])
    if not spent:
        return None
    entries = (list(map(Entry, column)) for column in zip(*spent, strict=True))
    node, device, precision, commit, libraries = entries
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
