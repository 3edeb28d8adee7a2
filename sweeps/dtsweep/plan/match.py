"""`match`: changing one setting of each cell, until it costs what its baseline does."""

import bisect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache

from dtcore.config import Settings
from dtcore.evaluate import flops
from dtcore.plugins.classes import USERS_ERRORS
from dtsweep.cells.baselines import Baselines
from dtsweep.cells.blueprints import Blueprint, SpecValueError
from dtsweep.cells.net_facts import facts_of
from dtsweep.spec.document import Key, dotted
from dtsweep.spec.schema import Match
from dtsweep.text.errors import suggest
from dtsweep.text.words import assignments, show

FARTHEST = 0.1
TRIED_IN_A_ROW = 64
"""A net may refuse most values, as one with 16 heads takes only every 16th width."""
COSTS: dict[str, Callable[[Settings], float | None]] = {
    "parameters": lambda settings: facts_of(settings).parameters,
    "train_flops": flops.of_training,
}


def matched(
    blueprints: list[Blueprint], match: Match, baseline: str
) -> tuple[list[Blueprint], tuple[str, ...]]:
    """The blueprints with the values that are chosen, and a sentence on each choice."""
    said: list[str] = []
    goals = [(cost, setting) for cost, setting in match if setting]
    standards = [each for each in blueprints if each.arm == baseline] or blueprints
    standards = standards[:1] if len(standards) == len(blueprints) else standards

    if not goals:
        return blueprints, ()
    baselines = Baselines([(each, each.settings()) for each in standards], standards[0].axes)

    def fitted(own: Blueprint) -> Blueprint:
        if any(own is each for each in standards):
            return own
        standard = baselines.at(own.settings())
        for cost, setting in goals:
            _check(("match", cost), setting, own, standard)
        if not (facts_of(standard.settings()).parameters):
            return own  # It cannot be built, and the checks that follow say why.
        targets = {cost: _counted(cost, standard) for cost, _ in goals}
        for cost, setting in goals:
            own = _nearest(own, setting, cost, targets[cost])
        if not facts_of(own.settings()).parameters:
            return own
        if (judged := baselines.at(own.settings())) is not standard:
            cause = f"sizes {_name(own)} by {_name(standard)}, and so moves it to the point of"
            way_out = "Match by a setting that the baseline does not vary."
            raise SpecValueError(("match",), f"{cause} {_name(judged)}. {way_out}")
        for cost, setting in goals:  # A later choice may have moved an earlier cost.
            reached, target = _counted(cost, own), targets[cost]
            chose = f"{setting}={show(own.settings().value(setting))}"
            near = f"{reached:,.6g} {cost} against {target:,.6g} ({reached / target - 1:+.1%})"
            if abs(reached / target - 1) > FARTHEST:
                cause = f"cannot bring {_name(own)} within {FARTHEST:.0%} of {_name(standard)}."
                way_out = "Match by another setting, or make the baseline larger."
                raise SpecValueError(("match", cost), f"{cause} {chose} gives {near}. {way_out}")
            said.append(f"{_name(own)} gets {chose}, for {near}.")
        return own

    return [*map(fitted, blueprints)], tuple(said)


def _check(key: Key, setting: str, own: Blueprint, standard: Blueprint) -> None:
    whole = [name for name, v in own.settings().flat().items() if type(v) is int and name != "seed"]
    if setting not in whole:
        cause = f'is "{setting}", which is no whole-number setting of {_name(own)}.'
        raise SpecValueError(key, f"{cause} {suggest(setting, whole)}")
    if setting in own.stated and (place := own.origin(setting))[0] not in ("base", setting):
        raise SpecValueError(key, f"chooses {setting}, and so does {dotted(place)}. Keep one.")
    if key[1] == "train_flops" and {own.settings().halting, standard.settings().halting} != {
        "none"
    }:
        cause = "cannot be known beforehand for a net that halts."
        raise SpecValueError(key, f"{cause} Set {setting} yourself, by the report's counts.")


def _nearest(own: Blueprint, setting: str, cost: str, target: float) -> Blueprint:
    """A cost never falls as the setting grows, so halving the range finds it."""

    @cache
    def tried(value: int) -> tuple[Blueprint, float | None]:
        changed = replace(own, stated=own.stated | {setting: (value, ("match", cost))})
        return changed, _cost(cost, changed)

    def usable(first: int, step: int) -> Iterator[tuple[Blueprint, float]]:
        values = range(first, max(0, first + step * TRIED_IN_A_ROW), step)
        return ((each, spent) for each, spent in map(tried, values) if spent is not None)

    def cost_from(value: int) -> float:
        return next((spent for _, spent in usable(value, 1)), float("inf"))

    high = max(1, own.settings().value(setting))
    while cost_from(high) < target and cost_from(high) < cost_from(2 * high):
        high *= 2
    at = 1 + bisect.bisect_left(range(1, high), target, key=cost_from)
    around = filter(None, (next(usable(at, 1), None), next(usable(at - 1, -1), None)))
    return min(around, key=lambda pair: abs(pair[1] - target), default=(own, 0))[0]


def _counted(cost: str, blueprint: Blueprint) -> float:
    if not (spent := _cost(cost, blueprint)):
        cause = f"cannot be counted for {_name(blueprint)}."
        counted = "Only torch's matrix products, convolutions and attention are."
        raise SpecValueError(("match", cost), f"{cause} {counted} Size the cells yourself.")
    return spent


def _cost(cost: str, blueprint: Blueprint) -> float | None:
    with suppress(*USERS_ERRORS):
        return COSTS[cost](blueprint.settings())
    return None


def _name(blueprint: Blueprint) -> str:
    point = assignments({name: blueprint.stated[name][0] for name in blueprint.axes})
    return f"{blueprint.arm} ({point})" if point else blueprint.arm
