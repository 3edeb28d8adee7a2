"""`match`: change one setting of each cell until the cell costs what its baseline does."""

import bisect
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from dtcore.evaluate import flops
from dtcore.plugins.classes import USER_ERRORS
from dtsweep.cells.baselines import Baselines
from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.cells.net_facts import net_facts_of
from dtsweep.spec.document import dotted
from dtsweep.spec.schema import Match
from dtsweep.text.errors import suggest
from dtsweep.text.words import assignments, show

TOLERANCE = 0.1
VALUES_TO_TRY = 64
"""A net may refuse most values: one with 16 heads takes only every 16th width."""


def match_costs(
    blueprints: list[Blueprint], match: Match, baseline_arm: str
) -> tuple[list[Blueprint], tuple[str, ...]]:
    """Return the blueprints with the chosen values, and a sentence on each choice."""
    if not (goals := {cost: setting for cost, setting in match if setting}):
        return blueprints, ()
    fixed = [blueprint for blueprint in blueprints if blueprint.arm == baseline_arm]
    if len(fixed) in (0, len(blueprints)):  # With one arm, the first cell is the baseline.
        fixed = blueprints[:1]
    baselines = Baselines([(blueprint, blueprint.value) for blueprint in fixed], fixed[0].axes)
    sentences: list[str] = []

    def matched(cell: Blueprint) -> Blueprint:
        if any(cell is blueprint for blueprint in fixed):
            return cell
        baseline = baselines.at(cell.value)
        for cost, setting in goals.items():
            _check_goal(cost, setting, cell, baseline)
        if not _cost("parameters", baseline):
            return cell  # The net cannot be built, and the checks that follow will say why.
        targets = {cost: _cost_or_error(cost, baseline) for cost in goals}
        for cost, setting in goals.items():
            cell = _nearest(cell, setting, cost, targets[cost])
        if not _cost("parameters", cell):
            return cell
        if (other := baselines.at(cell.value)) is not baseline:
            cause = f"matches {_name(cell)} to {_name(baseline)}, but its new value would have it"
            way_out = "Match by a setting that the baseline does not vary."
            raise SpecValueError(("match",), f"{cause} compared with {_name(other)}. {way_out}")
        for cost, setting in goals.items():  # A later choice may have moved an earlier cost.
            reached, target = _cost_or_error(cost, cell), targets[cost]
            choice = f"{setting}={show(cell.settings().value(setting))}"
            result = f"{reached:,.6g} {cost} against {target:,.6g} ({reached / target - 1:+.1%})"
            if abs(reached / target - 1) > TOLERANCE:
                cause = f"cannot bring {_name(cell)} within {TOLERANCE:.0%} of {_name(baseline)}."
                way_out = "Match by another setting, or make the baseline larger."
                raise SpecValueError(("match", cost), f"{cause} {choice} gives {result}. {way_out}")
            sentences.append(f"{_name(cell)} gets {choice}, for {result}.")
        return cell

    return [matched(blueprint) for blueprint in blueprints], tuple(sentences)


def _check_goal(cost: str, setting: str, cell: Blueprint, baseline: Blueprint) -> None:
    key, values = ("match", cost), cell.settings().flat()
    integers = [name for name, value in values.items() if type(value) is int and name != "seed"]
    if setting not in integers:
        cause = f'is "{setting}", which is no whole-number setting of {_name(cell)}.'
        raise SpecValueError(key, f"{cause} {suggest(setting, integers)}")
    if setting in cell.stated and (origin := cell.origin(setting))[0] not in ("base", setting):
        raise SpecValueError(key, f"chooses {setting}, and so does {dotted(origin)}. Keep one.")
    if cost == "train_flops" and any(b.settings().halting != "none" for b in (cell, baseline)):
        cause = "cannot be known beforehand for a net that halts."
        raise SpecValueError(key, f"{cause} Set {setting} yourself, by the report's counts.")


def _nearest(cell: Blueprint, setting: str, cost: str, target: float) -> Blueprint:
    """Bisect for the value whose cost is nearest the target. Costs never fall as a value grows."""

    @cache
    def with_value(value: int) -> tuple[Blueprint, float | None]:
        changed = replace(cell, stated=cell.stated | {setting: (value, ("match", cost))})
        return changed, _cost(cost, changed)

    def usable(first: int, step: int) -> Iterator[tuple[Blueprint, float]]:
        tries = map(with_value, range(first, max(0, first + step * VALUES_TO_TRY), step))
        return ((changed, amount) for changed, amount in tries if amount is not None)

    def cost_from(value: int) -> float:
        return next((amount for _, amount in usable(value, 1)), math.inf)

    high = max(1, cell.settings().value(setting))
    while cost_from(high) < target and cost_from(high) < cost_from(2 * high):
        high *= 2
    above = 1 + bisect.bisect_left(range(1, high), target, key=cost_from)
    neighbours = filter(None, (next(usable(above, 1), None), next(usable(above - 1, -1), None)))
    return min(neighbours, key=lambda pair: abs(pair[1] - target), default=(cell, 0))[0]


def _cost_or_error(cost: str, cell: Blueprint) -> float:
    if not (amount := _cost(cost, cell)):
        cause = "Only torch's matrix products, convolutions and attention are counted."
        message = f"cannot be counted for {_name(cell)}. {cause} Size the cells yourself."
        raise SpecValueError(("match", cost), message)
    return amount


def _cost(cost: str, cell: Blueprint) -> float | None:
    """Count the cell's `parameters` or `train_flops`. Return None if its net cannot be built."""
    with suppress(*USER_ERRORS):
        run = cell.settings()
        return net_facts_of(run).parameters if cost == "parameters" else flops.of_training(run)
    return None


def _name(cell: Blueprint) -> str:
    point = assignments({name: cell.stated[name][0] for name in cell.axes})
    return f"{cell.arm} ({point})" if point else cell.arm
