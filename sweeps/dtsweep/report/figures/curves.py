"""Accuracy, and the user's metrics, against the test iteration."""

import math
from collections.abc import Sequence
from dataclasses import replace

from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.report.figures.plots import Plot, Series


def curve_plot(groups: Sequence[Group], log_x: bool) -> Plot:
    last = max(group.length for group in groups)
    series = [_curve(group, last) for group in groups]
    return Plot(
        "Test iterations",
        "Accuracy",
        series,
        x_max=max(curve.level_until or curve.x[-1] for curve in series),
        percent=True,
        up_to_100=True,
        log_x=log_x,
        spreads=True,
        trained_iterations={group.label: _trained_to(group) for group in groups},
    )


def with_and_without_filter(groups: Sequence[Group]) -> list[Plot]:
    """Plot all runs beside those that the papers would keep."""
    plot = Plot("Test iterations", "Accuracy", [], percent=True, up_to_100=True)
    fitted = [group.fitted for group in groups]
    sides = {"All runs": groups, f"Runs with {SUCCESS:.0%} training accuracy": fitted}
    return [
        replace(plot, title=title, series=[_curve(group) for group in side if group.measured])
        for title, side in sides.items()
    ]


def metric_plots(groups: Sequence[Group]) -> list[Plot]:
    names = dict.fromkeys(name for group in groups for name in group.measured[0].metrics)
    return [
        Plot("Iteration", name, [_metric(g, name) for g in groups if name in g.measured[0].metrics])
        for name in names
    ]


def _curve(group: Group, last: int = 0) -> Series:
    """If the net cannot iterate as far as `last`, its final answer is drawn up to there."""
    last = max(last, group.evaluation.iterations)
    if not group.measured:  # Every seed diverged.
        return Series(
            group.label, sorted({1, last}), [[0]] * len({1, last}), "curve", groups=[group]
        )
    at_full_depth = group.cell.net.depth(last) == group.length < last
    diverged = [f"{trial.seed} (diverged)" for trial in group.trials if trial.state == "diverged"]
    return Series(
        group.label,
        group.iterations,
        group.scored_curves.T.tolist(),
        "curve",
        seed_names=[*map(str, group.finals), *diverged],
        lengths=[len(result.accuracy) for result in group.measured],
        level_until=last if at_full_depth else None,
        groups=[group],
    )


def _trained_to(group: Group) -> int:
    net = group.cell.net
    return net.depth(net.trained_to or group.cell.settings.max_iters)


def _metric(group: Group, name: str) -> Series:
    seeds = [[math.nan if v is None else v for v in seed.metrics[name]] for seed in group.measured]
    values = list(zip(*map(group.held, seeds), strict=True))
    names, lengths = list(map(str, group.finals)), list(map(len, seeds))
    return Series(group.label, group.iterations, values, seed_names=names, lengths=lengths)
