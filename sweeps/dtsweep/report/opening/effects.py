"""The opening's sentences on the main effects and the interactions of a factorial grid."""

from collections.abc import Iterator

from dtsweep.analysis.effects import Effect, Effects
from dtsweep.report.opening.phrases import within
from dtsweep.text.words import listing, points

MOST_NAMED = 3


def sentences(effects: Effects) -> Iterator[str]:
    if not effects.is_factorial or all(row.p_adjusted is None for row in effects.rows):
        return
    rows = sorted(effects.rows, key=lambda row: -abs(row.effect or 0))
    main = [row for row in rows if len(row.axes) == 1]
    settled = [row for row in main if row.is_settled]
    opening = f"Averaged over the rest of the grid{within(effects.within)}"
    if settled:
        named = listing(list(map(_main_effect, settled[:MOST_NAMED])))
        more = len(settled) - MOST_NAMED
        others = f", as {'is' if more == 1 else 'are'} {more} more" if more > 0 else ""
        verdict = "That is settled" if len(settled) == 1 else "These effects are settled"
        yield f"{opening}, {named}."
        yield f"{verdict}{others}."
    else:
        yield f"{opening}, no effect is settled."
        yield f"The largest is that {_main_effect(main[0])}."
    if pair := next((row for row in rows if len(row.axes) == 2 and row.is_settled), None):
        before, (axis, _) = pair.at_first_level or 0, pair.axes
        first = pair.first_levels[0] if axis == "arm" else f"{axis}={pair.first_levels[0]}"
        with_first = f"{points(before)} points with {first}"
        with_other = f"{points(before + (pair.effect or 0))} with {pair.changes[0]}"
        yield f"The effect of {pair.changes[1]} is {with_first}, but {with_other}."
        yield f"That interaction of {_size(pair)} is settled {_interval(pair)}."


def _main_effect(row: Effect) -> str:
    verb = "gains" if (row.effect or 0) >= 0 else "loses"
    return f"{row.changes[0]} {verb} {_size(row)} against {row.first_levels[0]} {_interval(row)}"


def _size(row: Effect) -> str:
    return f"{points(abs(row.effect or 0)).lstrip('+')} points"


def _interval(row: Effect) -> str:
    return f"(95% interval {points(row.low or 0)} to {points(row.high or 0)})"
