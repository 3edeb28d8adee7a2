"""The plots of one study of a search."""

import math
from collections.abc import Collection, Sequence
from itertools import accumulate
from typing import Any

from dtsweep.report.figures.labels import in_order
from dtsweep.report.figures.line_styles import COLOURS, GREY, LineStyle
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.spec.values import as_list, boolean
from dtsweep.store.scores import COSTS, Score
from dtsweep.store.sweep_records import Cell, Sample, Sweep
from dtsweep.text.words import show

SCORED_STATES = ("pruned", "complete")
STYLES = {
    "complete": LineStyle(COLOURS[1]),
    "pruned": LineStyle(COLOURS[2]),
    **dict.fromkeys(("best so far", "winner", "Pareto front"), LineStyle(COLOURS[0])),
    **dict.fromkeys(("unfinished", "failed", "diverged"), LineStyle(GREY)),
}

Samples = Sequence[tuple[Cell, Sample]]


def ranges_of(sweep: Sweep, arm: str) -> tuple[set[str], set[str]]:
    """Return the settings that an arm draws from ranges, and those of them on a log scale."""
    arm_space = ((sweep.spec.get("arms") or {}).get(arm) or {}).get("space")
    space = sweep.spec["search"].get("space") or {}
    if isinstance(arm_space, dict):
        space = space | arm_space
    ranges = {name for name in space if not any("choice" in e for e in as_list(space[name]))}
    return ranges, {name for name in ranges if all(map(_is_log, as_list(space[name])))}


def pareto(samples: Samples, front: Sequence[Cell]) -> list[Plot]:
    """Plot each complete sample's objective against its cost, with stairs through the front."""
    scores = {s.number: s.score for _, s in samples if s.state == "complete" and s.score}
    best = {cell.sample.number: scores.pop(cell.sample.number) for cell in front if cell.sample}
    if not best:
        return []

    def against_cost(label: str, scores: dict[int, Score], mark: str) -> Series:
        costs = [score.cost or 0 for score in scores.values()]
        values = [[score.value] for score in scores.values()]
        return Series(label, costs, values, mark, texts=[f"#{number}" for number in scores])

    series = [against_cost("Pareto front", best, "stairs")]
    if scores:
        series.append(against_cost("complete", scores, "points"))
    costs = [x for line in series for x in line.x]
    wide = 0 < 10 * min(costs) < max(costs)
    return [_objective_plot(samples, COSTS[samples[0][1].cost or ""], series, log_x=wide)]


def progress(samples: Samples) -> list[Plot]:
    """Plot the best complete sample against the epochs spent, and each sample's own progress."""
    spent, points, paths = 0, [], []
    for cell, sample in samples:
        first_seeds = len(cell.runs) - len(sample.more_seeds)
        spent += first_seeds * (sample.epochs_done - (sample.remembered or 0))
        spent += len(sample.more_seeds) * cell.settings.epochs
        state = "unfinished" if sample.state == "running" else sample.state
        if sample.score:
            points.append(Series(state, [spent], [[sample.score.value]]))
        if sample.scores:
            values = [[score.value] for score in sample.scores.values()]
            paths.append(Series(state, list(sample.scores), values, "sample"))
    if not points:
        return []
    if complete := [point for point in points if point.label == "complete"]:
        better = max if _is_accuracy(samples) else min
        best = [[y] for y in accumulate((point.seeds[0][0] for point in complete), better)]
        x = [point.x[0] for point in (*complete, points[-1])]
        points.insert(0, Series("best so far", x, [*best, best[-1]], "stairs"))
    plots = [_objective_plot(samples, "Epochs spent", points, title="Against cost")]
    if any(len(path.x) > 1 for path in paths):
        title = "Each sample, to where it stopped"
        plots.append(_objective_plot(samples, "Epoch", paths, title=title))
    return plots


def parameters(samples: Samples, ranges: Collection[str], logs: Collection[str]) -> list[Plot]:
    """Plot the objective against each setting that was searched."""
    plots = []
    for name in dict.fromkeys(name for _, sample in samples for name in sample.parameters):
        rows = [
            (sample.state, cell.value(name), sample.score.value)
            for cell, sample in samples
            if name in sample.parameters and sample.score and sample.state in SCORED_STATES
        ]
        ticks = [] if name in ranges else in_order(sorted({show(value) for _, value, _ in rows}))
        series = []
        for label in SCORED_STATES:
            if points := [(value, score) for state, value, score in rows if state == label]:
                x = [ticks.index(show(value)) if ticks else value for value, _ in points]
                series.append(Series(label, x, [[score] for _, score in points], "points"))
        if series:
            plots.append(_objective_plot(samples, name, series, log_x=name in logs, ticks=ticks))
    return plots


def parallel_coordinates(
    samples: Samples, ranges: Collection[str], logs: Collection[str], winner: int | None
) -> list[Plot]:
    """Draw a line for each sample, through its settings to its objective."""
    scored = [(cell, s, s.score) for cell, s in samples if s.score and s.state in SCORED_STATES]
    if not scored:
        return []
    rows = [cell.values(sample.parameters) for cell, sample, _ in scored]
    names = list(dict.fromkeys(name for row in rows for name in row))
    heights, scales = {}, []
    for name in names:
        values = list(dict.fromkeys(row[name] for row in rows if name in row))
        heights[name] = _heights(values, name in ranges, name in logs)
        ticks = (min(values), max(values)) if name in ranges else values
        scales.append({heights[name][value]: show(value) for value in ticks})
    texts = {score.value: score.text for *_, score in scored}
    objective = _heights(list(texts), is_range=True, log=False)
    scales.append({objective[value]: texts[value] for value in (min(texts), max(texts))})

    series = []
    for (_, sample, score), row in zip(scored, rows, strict=True):
        used = [name for name in names if name in row]
        x = [*map(names.index, used), len(names)]
        y = [*([heights[name][row[name]]] for name in used), [objective[score.value]]]
        tips = [*(show(row[name]) for name in used), score.text]
        label, mark = ("winner", "winner") if sample.number == winner else (sample.state, "sample")
        series.append(Series(label, x, y, mark, name=f"#{sample.number}", texts=tips))
    series.sort(key=lambda line: (*SCORED_STATES, "winner").index(line.label))
    return [Plot("", "", series, ticks=[*names, "objective"], scales=scales)]


def _is_log(entry: dict[str, Any]) -> bool:
    return "log_uniform" in entry or boolean(entry.get("log", "false"))


def _is_accuracy(samples: Samples) -> bool:
    return all(sample.metric != "solved_at" for _, sample in samples)


def _objective_plot(samples: Samples, x_label: str, series: list[Series], **options: Any) -> Plot:
    y_label = "Objective" if _is_accuracy(samples) else "Iterations to solve"
    return Plot(x_label, y_label, series, percent=_is_accuracy(samples), **options)


def _heights(values: Sequence[Any], is_range: bool, log: bool) -> dict[Any, float]:
    """Place each value on an axis from 0 to 1. Choices are spread evenly."""
    if is_range:
        positions = {value: math.log(value) if log else value for value in values}
    else:
        numeric = all(isinstance(value, int | float) for value in values)
        positions = {v: n for n, v in enumerate(sorted(values, key=float if numeric else show))}
    low, high = min(positions.values()), max(positions.values())
    return {v: (y - low) / (high - low) if high > low else 0.5 for v, y in positions.items()}
