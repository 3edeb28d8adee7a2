"""The data of ACT's plots. Each reads an evaluation at its last iteration."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from dtcore.problems import SequenceProblem
from dtsweep.analysis.groups import Group
from dtsweep.report.blocks import Passage
from dtsweep.report.figures.plots import Plot, Series, marks_among
from dtsweep.report.figures.sizes import WIDE_RANGE
from dtsweep.report.problems import problem_as_it_was
from dtsweep.store.records import DEFAULT_ARM, EvaluationResult


def against_tau(groups: Sequence[Group]) -> list[Plot]:
    """A line joins the cells that differ in tau alone. A cell without ACT is a level."""
    lines: dict[object, list[Group]] = defaultdict(list)
    for group in groups:
        settings = group.cell.settings
        if group.cell.halts and settings.ponder_target is None:
            lines[group.sweep, settings.changed(tau=0)].append(group)
    swept = [sorted(line, key=_tau) for line in lines.values() if len(set(map(_tau, line))) > 1]
    if not swept:
        return []
    errors, steps = [], []
    for line in swept:
        first, taus = line[0], list(map(_tau, line))
        others = tuple(name for name in first.cell.axes if name != "tau")
        one_arm = len({group.cell.arm for group in line}) == 1
        label = replace(first, cell=replace(first.cell, axes=others)).label
        label = label if one_arm and label != DEFAULT_ARM else f"Halting, as {first.label}"
        marks = marks_among(line)
        marks["arm"] = first.arm_label if one_arm else ""
        errors.append(Series(label, taus, [_errors(group) for group in line], **marks))
        steps.append(Series(label, taus, [_steps(group) for group in line], **marks))
    errors += [Series(g.label, [], [_errors(g)], "level") for g in groups if not g.cell.halts]
    log_x = all(_tau(group) > 0 for line in swept for group in line)
    by_bits = _in_bits(groups)
    return [
        Plot("tau", _error_name(groups), errors, not by_bits, not by_bits, log_x),
        Plot("tau", "Mean steps", steps, log_x=log_x),
    ]


def against_difficulty(groups: Sequence[Group]) -> list[Plot]:
    """Steps and error within one evaluation, where its examples differ in difficulty."""
    errors, steps, names = [], [], set()
    for group in groups:
        problem = problem_as_it_was(group.cell)
        if not group.measured[0].levels or not isinstance(problem, SequenceProblem):
            continue
        names.add(problem.difficulty_name)
        by_difficulty = defaultdict(list)  # A seed may have met every example of some.
        for level in (level for measured in group.measured for level in measured.levels):
            by_difficulty[level.difficulty].append(level)
        x = sorted(by_difficulty)
        levels = [by_difficulty[difficulty] for difficulty in x]
        errors.append(Series(group.label, x, [[1 - s.accuracy for s in each] for each in levels]))
        steps.append(Series(group.label, x, [[s.steps for s in each] for each in levels]))
    return _difficulty_plots(" or ".join(sorted(names)), steps, errors)


def against_size(lines: Mapping[str, Sequence[Group]]) -> list[Plot]:
    """Steps and error along a series of sizes, where the net or the rule decides when to stop."""
    errors, steps = [], []
    for label, line in lines.items():
        own = [g for g in line if g.measured and not g.cell.net.reads_tokens]
        if len(sizes := [group.size for group in own]) > 1:
            errors.append(Series(label, sizes, list(map(_errors, own)), **marks_among(own)))
            if own[0].measured[0].steps:
                steps.append(Series(label, sizes, list(map(_steps, own)), **marks_among(own)))
    plots = _difficulty_plots("Size of the test examples", steps, errors)
    at = {size: f"{size:,.0f}" for each in errors for size in each.x}
    wide = bool(at) and max(at) >= WIDE_RANGE * min(at)
    return [replace(p, at=at, log_x=wide, log_y=wide and not p.shares) for p in plots]


def trade_off(groups: Sequence[Group]) -> list[Plot]:
    """A net with ACT is a point. One with a fixed count can stop anywhere, so it is a line."""
    by_bits, series = _in_bits(groups), []
    for group in groups:
        scores = [(each.bits if by_bits else None) or each.accuracy for each in group.measured]
        if group.measured[0].steps or len(scores[0]) == 1:
            mean_steps = sum(_steps(group)) / len(scores)
            series.append(
                Series(
                    group.label,
                    [mean_steps],
                    [[s[-1] for s in scores]],
                    "points",
                    **marks_among([group]),
                )
            )
        else:
            by_iteration = list(zip(*map(group.held, scores), strict=True))
            lengths = list(map(len, scores))
            series.append(Series(group.label, group.iterations, by_iteration, lengths=lengths))
    widest = max(x for each in series for x in each.x)
    y_label = "Bits per character" if by_bits else "Accuracy"
    return [Plot("Mean steps", y_label, series, shares=not by_bits, log_x=widest > 30)]


def passages(groups: Sequence[Group]) -> list[Passage]:
    """A passage as each cell's first seed read it. If some cells halt, only those are shown."""
    return [
        Passage(group.label, [(_shown(each.byte), each) for each in passage])
        for group in [each for each in groups if each.cell.halts] or groups
        if (passage := group.measured[0].passage)
    ]


def _difficulty_plots(name: str, steps: list[Series], errors: list[Series]) -> list[Plot]:
    if not steps:
        return []
    return [Plot(name, "Mean steps", steps), Plot(name, "Error", errors, shares=True)]


def _tau(group: Group) -> float:
    return float(group.cell.settings.tau)


def _steps(group: Group) -> list[float]:
    return [measured.steps_taken[-1] for measured in group.measured]


def _errors(group: Group) -> list[float]:
    def error(measured: EvaluationResult) -> float:
        return measured.bits[-1] if measured.bits else 1 - measured.accuracy[-1]

    lost = [] if group.measured[0].bits else [1.0] * group.count("diverged")
    return [*map(error, group.measured), *lost]


def _in_bits(groups: Sequence[Group]) -> bool:
    return all(group.measured[0].bits for group in groups)


def _error_name(groups: Sequence[Group]) -> str:
    return "Bits per character" if _in_bits(groups) else "Error"


def _shown(byte: int) -> str:
    """Bytes that are no character by themselves get a sign."""
    return {10: "↵", 9: "→", 32: "␣"}.get(byte) or (chr(byte) if 32 < byte < 127 else "·")
