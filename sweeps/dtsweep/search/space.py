"""A search space. It does not use Optuna, so that `plan` can check it and estimate its cost."""

import itertools
import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

from dtcore.config.declaration import Effect
from dtcore.config.parts import settings_affecting
from dtsweep.cells.blueprints import Blueprint
from dtsweep.search.pairwise import combinations
from dtsweep.spec.document import Key, Mistake
from dtsweep.spec.ranges import DISTRIBUTIONS
from dtsweep.text.words import assignments, show

DRAWS = 200
"""One of this many random draws must meet the constraints, so that the sampler can find one too."""


@dataclass(frozen=True)
class Parameter:
    """One range of a setting, for one condition. Its fields and their names are in a study's id."""

    name: str
    distribution: str
    values: list[Any]
    """The choices, or the two ends."""
    when: dict[str, list[Any]]
    step: int = 1
    log: bool = False

    @classmethod
    def of(cls, name: str, entry: Mapping[str, Any]) -> "Parameter":
        kind = next(key for key in DISTRIBUTIONS if key in entry)
        options = (entry.get("when", {}), entry.get("step", 1), entry.get("log", False))
        return cls(name, kind, list(dict.fromkeys(entry[kind])), *options)

    @property
    def text(self) -> str:
        step = f" in steps of {self.step}" if self.step > 1 else ""
        return f"{self.distribution} {show(self.values)}{step}{', log' if self.log else ''}"

    @property
    def size(self) -> float:
        if self.distribution == "int":
            return int(self.values[1] - self.values[0]) // self.step + 1
        return len(self.values) if self.distribution == "choice" else math.inf

    def applies(self, settings: Mapping[str, Any]) -> bool:
        return all(settings.get(name) in allowed for name, allowed in self.when.items())

    def __contains__(self, value: Any) -> bool:
        if self.distribution == "choice" or value is None:
            return value in self.values
        low, high = self.values
        return bool(low <= value <= high and (self.step == 1 or (value - low) % self.step == 0))

    def at(self, quantile: float) -> Any:
        """Return the value below which this share of random draws falls."""
        if self.distribution == "choice":
            return self.values[int(quantile * len(self.values))]
        low, high = self.values
        if self.distribution == "log_uniform":
            return low * (high / low) ** quantile
        if self.log:
            return math.floor(low * ((high + 1) / low) ** quantile)
        if self.distribution == "int":
            return low + self.step * int(quantile * self.size)
        return low + quantile * (high - low)

    def extremes(self) -> list[Any]:
        """Return the values that a check must try. Integers need both an odd and an even one."""
        return [*self.values, *([self.values[0] + self.step] if self.distribution == "int" else [])]


class Space:
    """The settings that are searched in one blueprint, with their ranges."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        waiting = {
            name: [Parameter.of(name, entry) for entry in entries]
            for name, (entries, _) in blueprint.space.items()
        }
        self.ranges: dict[str, list[Parameter]] = {}
        """Each setting's ranges. A setting comes after the settings that its conditions name."""
        while ready := [n for n in waiting if not _depends_on(waiting[n]) & waiting.keys()]:
            self.ranges |= {name: waiting.pop(name) for name in ready}
        self.parameters = [parameter for ranges in self.ranges.values() for parameter in ranges]
        self._circular = list(waiting)

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        return self.blueprint.flat()

    @property
    def size(self) -> float:
        """An upper bound on the number of different draws."""
        return math.prod(sum(p.size for p in ranges) for ranges in self.ranges.values())

    def draw(self, choose: Callable[[Parameter], Any]) -> dict[str, Any]:
        """Choose a value for each setting that has a range whose condition holds."""
        drawn: dict[str, Any] = {}
        for name in self.ranges:
            if parameter := self._range_for(name, drawn):
                drawn[name] = choose(parameter)
        return drawn

    def used_for(self, drawn: Mapping[str, Any]) -> list[Parameter]:
        """Return the ranges that these values were drawn from."""
        return [parameter for name in drawn if (parameter := self._range_for(name, drawn))]

    def _range_for(self, name: str, drawn: Mapping[str, Any]) -> Parameter | None:
        settings = {**self._fixed, **drawn}
        return next((p for p in self.ranges[name] if p.applies(settings)), None)

    def label(self, parameter: Parameter) -> str:
        """Name a range for Optuna, which allows only one range under each name."""
        several = len(self.ranges[parameter.name]) > 1 and parameter.when
        return f"{parameter.name} when {assignments(parameter.when)}" if several else parameter.name

    def with_guess(self, guess: Mapping[str, Any]) -> dict[str, Any] | None:
        """Find a draw that has the guess's values for the searched settings, if there is one."""
        given = {name: value for name, value in guess.items() if name in self.ranges}
        return self._completed(given, list(given)) if given else None

    def _completed(self, given: dict[str, Any], unchecked: list[str]) -> dict[str, Any] | None:
        """Try values for the conditions of each `unchecked` setting, until it is in range."""
        if not unchecked:
            drawn = self.draw(partial(_given_or_first, given))
            return drawn if given.items() <= drawn.items() else None
        name, *rest = unchecked
        if not any(given[name] in parameter for parameter in self.ranges[name]):
            return None
        free = sorted(_depends_on(self.ranges[name]) & self.ranges.keys() - given.keys())
        choices = ([value for p in self.ranges[other] for value in p.values] for other in free)
        for values in itertools.product(*choices):
            extended = given | dict(zip(free, values, strict=True))
            parameter = self._range_for(name, extended)
            in_range = parameter and given[name] in parameter
            if in_range and (completed := self._completed(extended, rest + free)):
                return completed
        return None

    def corners(self, names: tuple[str, ...], *, every: bool = False) -> Iterator[Blueprint]:
        """Yield blueprints at the extremes of these settings: pairwise, or `every` combination.

        Corners that break a constraint are dropped, and one draw that meets all of them is added.
        """
        formulas = (*self.blueprint.formulas.values(), *self.blueprint.constraints)
        corners = self._extremes({*names, *(name for f in formulas for name in f.names)}, every)
        if not self.blueprint.constraints or self._valid_draw is None:
            return corners
        return itertools.chain(filter(_meets_constraints, corners), [self._valid_draw])

    def corners_of(self, *effects: Effect, every: bool = False) -> Iterator[Blueprint]:
        """Yield the corners of the settings that have any of these effects."""
        return self.corners(settings_affecting(*effects), every=every)

    @cached_property
    def _valid_draw(self) -> Blueprint | None:
        rng = random.Random(0)
        draws = (self.draw(lambda parameter: parameter.at(rng.random())) for _ in range(DRAWS))
        return next(filter(_meets_constraints, map(self.blueprint.drawn, draws)), None)

    def _extremes(self, names: set[str], every: bool) -> Iterator[Blueprint]:
        axes = {}
        for name, ranges in self.ranges.items():
            if name in names:
                axes[name] = [value for parameter in ranges for value in parameter.extremes()]
                if ranges[-1].when and name in self._fixed:  # The setting is not always drawn.
                    axes[name].append(self._fixed[name])
        counts = tuple(map(len, axes.values()))
        for row in itertools.product(*map(range, counts)) if every else combinations(counts):
            yield self.blueprint.drawn({n: axes[n][i] for n, i in zip(axes, row, strict=True)})

    def mistakes(self) -> Iterator[Mistake]:
        if self.blueprint.constraints and self._valid_draw is None:
            yield ("search", "where"), f"is met by none of {DRAWS} draws. Narrow the ranges to fit."
        for name in self._circular:
            key = (*self.blueprint.space[name][1], 0, "when")
            yield key, "depends on itself. Remove one condition."
        for name, ranges in self.ranges.items():
            for index, parameter in enumerate(ranges):
                key = (*self.blueprint.space[name][1], index)
                yield from self._condition_mistakes(parameter, (*key, "when"))
                if any(_clash(earlier, parameter) for earlier in ranges[:index]):
                    way_out = "Give each range a different `when`. Only the last may have none."
                    yield key, f"can apply where an earlier range does. {way_out}"

    def _condition_mistakes(self, parameter: Parameter, key: Key) -> Iterator[Mistake]:
        for name, allowed in parameter.when.items():
            ranges = self.ranges.get(name, [])
            if any(other.distribution != "choice" for other in ranges):
                cause = "is drawn from a range."
                yield (*key, name), f"{cause} A condition needs a choice, or a fixed setting."
            elif ranges and not any(value in other for other in ranges for value in allowed):
                # An arm may narrow a choice that a condition of the shared ranges names.
                narrowed_by_arm = self.blueprint.space[name][1][0] == "arms" and key[0] == "search"
                if not narrowed_by_arm:
                    yield (*key, name), f"is never drawn. Add it to the choices of {name}."


def _meets_constraints(blueprint: Blueprint) -> bool:
    return not blueprint.broken_constraint()


def _given_or_first(given: Mapping[str, Any], parameter: Parameter) -> Any:
    name = parameter.name
    return given[name] if name in given and given[name] in parameter else parameter.values[0]


def _depends_on(ranges: list[Parameter]) -> set[str]:
    return {name for parameter in ranges for name in parameter.when}


def _clash(earlier: Parameter, later: Parameter) -> bool:
    """Whether both ranges can apply at once. A later range without `when` is only a fallback."""
    shared = earlier.when.keys() & later.when.keys()
    both_hold = all(set(earlier.when[name]) & set(later.when[name]) for name in shared)
    return both_hold and (bool(later.when) or not earlier.when)
