"""Plots for nets that decide when to stop. Each reads a test at its last iteration."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dtcore.problems import SequenceProblem
from dtsweep.analysis.groups import Group
from dtsweep.report.blocks import Passage
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.figures.sizes import WIDE_RANGE
from dtsweep.report.problems import problem_if_unchanged
from dtsweep.store.sweep_records import DEFAULT_ARM


def against_tau(groups: Sequence[Group]) -> list[Plot]:
    """A line joins the cells that differ in tau alone. A cell without ACT is a level line."""
    alike: dict[object, list[Group]] = defaultdict(list)
    for group in groups:
        settings = group.cell.settings
        if group.cell.halts and settings.ponder_target is None:
            alike[group.sweep, settings.changed(tau=0)].append(group)
    lines = [sorted(line, key=_tau) for line in alike.values() if len(set(map(_tau, line))) > 1]
    if not lines:
        return []
    errors, steps = [], []
    for line in lines:
        first, taus = line[0], list(map(_tau, line))
        other_axes = tuple(name for name in first.cell.axes if name != "tau")
        label = replace(first, cell=replace(first.cell, axes=other_axes)).label
        arm = first.arm_label if len({group.cell.arm for group in line}) == 1 else ""
        if not arm or label == DEFAULT_ARM:
            label = f"Halting, as {first.label}"
        errors.append(Series(label, taus, list(map(_errors, line)), groups=line, arm=arm))
        steps.append(Series(label, taus, list(map(_steps, line)), groups=line, arm=arm))
    errors += [Series(g.label, [], [_errors(g)], "level") for g in groups if not g.cell.halts]
    log_x = all(_tau(line[0]) > 0 for line in lines)
    percent = not _is_text(groups)
    y_label = "Error" if percent else "Bits per character"
    return [
        Plot("tau", y_label, errors, percent=percent, spreads=percent, log_x=log_x),
        Plot("tau", "Mean steps", steps, log_x=log_x),
    ]


def against_difficulty(groups: Sequence[Group]) -> list[Plot]:
    """Plot steps and error within one test whose examples differ in difficulty."""
    errors, steps, names = [], [], set()
    for group in groups:
        problem = problem_if_unchanged(group.cell)
        if not group.measured[0].levels or not isinstance(problem, SequenceProblem):
            continue
        names.add(problem.difficulty_name)
        by_difficulty = defaultdict(list)  # A seed lacks any whose examples it all trained on.
        for result in group.measured:
            for level in result.levels:
                by_difficulty[level.difficulty].append(level)
        x = sorted(by_difficulty)
        levels = [by_difficulty[difficulty] for difficulty in x]
        errors.append(Series(group.label, x, [[1 - s.accuracy for s in seeds] for seeds in levels]))
        steps.append(Series(group.label, x, [[s.steps for s in seeds] for seeds in levels]))
    return _steps_and_errors(" or ".join(sorted(names)), steps, errors)


def against_size(lines: Mapping[str, Sequence[Group]]) -> list[Plot]:
    """Plot steps and error across test sizes, where the net or a rule decides when to stop."""
    errors, steps = [], []
    for label, line in lines.items():
        groups = [group for group in line if group.measured and not group.cell.net.reads_tokens]
        if len(x := [group.size for group in groups]) > 1:
            errors.append(Series(label, x, list(map(_errors, groups)), groups=groups))
            if groups[0].measured[0].steps:
                steps.append(Series(label, x, list(map(_steps, groups)), groups=groups))
    plots = _steps_and_errors("Size of the test examples", steps, errors)
    sizes = {size: f"{size:,.0f}" for series in errors for size in series.x}
    wide = bool(sizes) and max(sizes) >= WIDE_RANGE * min(sizes)
    return [replace(p, sizes=sizes, log_x=wide, log_y=wide and not p.percent) for p in plots]


def trade_off(groups: Sequence[Group]) -> list[Plot]:
    """A net with ACT is a point. One with a fixed count can stop anywhere, so it is a line."""
    is_text, series = _is_text(groups), []
    for group in groups:
        curves = [seed.bits if is_text and seed.bits else seed.accuracy for seed in group.measured]
        if group.measured[0].steps or len(curves[0]) == 1:
            mean_steps = sum(_steps(group)) / len(curves)
            finals = [curve[-1] for curve in curves]
            series.append(Series(group.label, [mean_steps], [finals], groups=[group]))
        else:
            by_iteration = list(zip(*map(group.held, curves), strict=True))
            lengths = list(map(len, curves))
            series.append(Series(group.label, group.iterations, by_iteration, lengths=lengths))
    most_steps = max(line.x[-1] for line in series)
    y_label = "Bits per character" if is_text else "Accuracy"
    return [Plot("Mean steps", y_label, series, percent=not is_text, log_x=most_steps > 30)]


def passages(groups: Sequence[Group]) -> list[Passage]:
    """Show a passage as each cell's first seed read it. If some cells halt, show only those."""
    return [
        Passage(group.label, [(_printable(character.byte), character) for character in passage])
        for group in [group for group in groups if group.cell.halts] or groups
        if (passage := group.measured[0].passage)
    ]


def _steps_and_errors(x_label: str, steps: list[Series], errors: list[Series]) -> list[Plot]:
    if not steps:
        return []
    return [Plot(x_label, "Mean steps", steps), Plot(x_label, "Error", errors, percent=True)]


def _tau(group: Group) -> float:
    return float(group.cell.settings.tau)


def _steps(group: Group) -> list[float]:
    return [result.steps_taken[-1] for result in group.measured]


def _errors(group: Group) -> list[float]:
    if _is_text([group]):
        return [result.bits[-1] for result in group.measured if result.bits]
    return [1 - score for score in group.scores]


def _is_text(groups: Sequence[Group]) -> bool:
    return all(group.measured[0].bits for group in groups)


def _printable(byte: int) -> str:
    return {10: "↵", 9: "→", 32: "␣"}.get(byte) or (chr(byte) if 32 < byte < 127 else "·")
