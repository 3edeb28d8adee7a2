"""The data of a search's plots, for one study."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

from dtsweep.report.figures.labels import in_order
from dtsweep.report.figures.line_styles import COLOURS, GREY
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.spec.values import boolean, listed
from dtsweep.store.records import Cell, Sample, Sweep
from dtsweep.store.scores import COSTS, Score
from dtsweep.text.words import show

STATE_COLOURS = {"complete": COLOURS[1], "pruned": COLOURS[2], "best so far": COLOURS[0]}
OTHER_COLOURS = dict.fromkeys(("running", "failed", "diverged"), GREY) | dict.fromkeys(
    ("winner", "Pareto front"), COLOURS[0]
)

Drawn = tuple[Cell, Sample]


def ranges_of(sweep: Sweep, arm: str) -> tuple[set[str], set[str]]:
    """The settings that an arm draws from ranges and not choices, and those on a log scale."""
    own = ((sweep.spec.get("arms") or {}).get(arm) or {}).get("space")
    space = (sweep.spec["search"].get("space") or {}) | (own if isinstance(own, dict) else {})
    entries = {name: listed(each) for name, each in space.items()}
    ranges = {name for name, own in entries.items() if all("choice" not in each for each in own)}
    return ranges, {name for name in ranges if all(map(_is_log, entries[name]))}


def _is_log(entry: dict[str, Any]) -> bool:
    return "log_uniform" in entry or boolean(entry.get("log", "false"))


def _objective(samples: Sequence[Drawn]) -> tuple[str, bool]:
    """Its name on an axis, and whether it is a share."""
    shares = all(sample.metric != "solved_at" for _, sample in samples)
    return "Objective" if shares else "Iterations to solve", shares


def pareto(samples: Sequence[Drawn], front: Sequence[Cell]) -> list[Plot]:
    """Every complete sample's objective against its cost, under a stair through the front."""
    scores = {s.number: s.score for _, s in samples if s.state == "complete" and s.score}
    best = {cell.sample.number: scores.pop(cell.sample.number) for cell in front if cell.sample}
    if not best:
        return []
    groups: list[tuple[str, dict[int, Score], Any]] = [
        ("Pareto front", best, "stairs"),
        ("complete", scores, "points"),
    ]
    series = [
        Series(
            label,
            [each.cost or 0 for each in own.values()],
            [[each.value] for each in own.values()],
            style,
            texts=[f"#{number}" for number in own],
        )
        for label, own, style in groups
        if own
    ]
    costs, (name, shares) = [x for each in series for x in each.x], _objective(samples)
    wide = 0 < 10 * min(costs) < max(costs)
    return [Plot(COSTS[samples[0][1].cost or ""], name, series, shares, log_x=wide)]


def progress(samples: Sequence[Drawn]) -> list[Plot]:
    """The best complete sample against the epochs spent, and each one's way through the rungs."""
    spent = itertools.accumulate(
        len(cell.runs) * (max(each.scores, default=0) - (each.remembered or 0))
        for cell, each in samples
    )
    ends = [
        (cost, s.state, s.score.value)
        for cost, (_, s) in zip(spent, samples, strict=True)
        if s.score
    ]
    complete = [(cost, score) for cost, state, score in ends if state == "complete"]
    if not ends:
        return []
    name, shares = _objective(samples)
    best = [
        [score]
        for score in itertools.accumulate((score for _, score in complete), max if shares else min)
    ]
    costs = [cost for cost, _ in complete]
    so_far = (
        [Series("best so far", [*costs, ends[-1][0]], [*best, best[-1]], "stairs")] if best else []
    )
    each = [Series(state, [cost], [[score]], "points") for cost, state, score in ends]
    ways = [
        Series(sample.state, list(sample.scores), [[s.value] for s in sample.scores.values()])
        for _, sample in samples
        if sample.scores
    ]
    plots = [
        Plot("Epochs spent", name, [*so_far, *each], shares, title="Against cost"),
        Plot("Epoch", name, ways, shares, title="Each sample, to where it stopped"),
    ]
    return plots if any(len(way.x) > 1 for way in ways) else plots[:1]


def parameters(
    samples: Sequence[Drawn], ranges: Collection[str], logs: Collection[str]
) -> list[Plot]:
    """A pruned sample shows its objective when it was stopped."""
    plots, (objective, shares) = [], _objective(samples)
    for name in dict.fromkeys(name for _, sample in samples for name in sample.parameters):
        scored = [
            (sample.state, cell.settings.value(name), sample.score.value)
            for cell, sample in samples
            if name in sample.parameters and sample.score and sample.state in STATE_COLOURS
        ]
        ticks = [] if name in ranges else in_order(sorted({show(v) for _, v, _ in scored}))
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
            plots.append(Plot(name, objective, series, shares, log_x=name in logs, ticks=ticks))
    return plots


def parallel_coordinates(
    samples: Sequence[Drawn], ranges: Collection[str], logs: Collection[str], winner: int | None
) -> list[Plot]:
    """A line for each sample, through its settings to its objective. The winner's is on top."""
    scored = [(cell, each) for cell, each in samples if each.score and each.state in STATE_COLOURS]
    if not scored:
        return []
    rows = [cell.values(each.parameters) for cell, each in scored]
    names = list(dict.fromkeys(name for row in rows for name in row))
    heights, scales = [], []
    for name in names:
        values = list(dict.fromkeys(row[name] for row in rows if name in row))
        heights.append(found := _heights(values, name in ranges, name in logs))
        marked = (min(values), max(values)) if name in ranges else values
        scales.append({found[value]: show(value) for value in marked})
    scores = [each.score.value for _, each in scored if each.score]
    objective = _heights(scores, ranged=True, log=False)
    texts = {each.score.value: each.score.text for _, each in scored if each.score}
    scales.append({objective[each]: texts[each] for each in (min(scores), max(scores))})

    series = [
        Series(
            "winner" if sample.number == winner else sample.state,
            [*(at for at, name in enumerate(names) if name in row), len(names)],
            [
                *([heights[at][row[n]]] for at, n in enumerate(names) if n in row),
                [objective[score]],
            ],
            title=f"#{sample.number}",
            texts=[*(show(row[name]) for name in names if name in row), texts[score]],
            strong=sample.number == winner,
        )
        for (_, sample), row, score in zip(scored, rows, scores, strict=True)
    ]
    series.sort(key=lambda each: (each.strong, each.label == "complete"))
    return [Plot("", "", series, ticks=[*names, "objective"], scales=scales)]


def _heights(values: Sequence[Any], ranged: bool, log: bool) -> dict[Any, float]:
    """Where each value lies on an axis from 0 to 1. Choices are spread evenly."""
    if ranged:
        places = {value: math.log(value) if log else value for value in values}
    else:
        numbers = all(isinstance(value, int | float) for value in values)
        places = {v: at for at, v in enumerate(sorted(values, key=float if numbers else show))}
    low, high = min(places.values()), max(places.values())
    return {v: (at - low) / (high - low) if high > low else 0.5 for v, at in places.items()}
