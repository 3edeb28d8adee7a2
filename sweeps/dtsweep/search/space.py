"""A search space, without Optuna, so that `plan` can check it and cost it."""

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
"""A constraint must be met within these, so that the sampler's own attempts are sure to."""


@dataclass(frozen=True)
class Parameter:
    """One range of a setting. It may have several, for different conditions."""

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
        options = f" in steps of {self.step}" * (self.step > 1) + ", log" * self.log
        return f"{self.distribution} {show(self.values)}{options}"

    @property
    def size(self) -> float:
        if self.distribution == "int":
            return int(self.values[1] - self.values[0]) // self.step + 1
        return len(self.values) if self.distribution == "choice" else math.inf

    def applies(self, known: Mapping[str, Any]) -> bool:
        return all(known.get(name) in wanted for name, wanted in self.when.items())

    def __contains__(self, value: Any) -> bool:
        if self.distribution == "choice" or value is None:
            return value in self.values
        low, high = self.values
        return bool(low <= value <= high and (self.step == 1 or (value - low) % self.step == 0))

    def at(self, quantile: float) -> Any:
        """The value below which that share of random draws falls."""
        if self.distribution == "choice":
            return self.values[int(quantile * len(self.values))]
        low, high = self.values
        if self.distribution == "log_uniform":
            return low * (high / low) ** quantile
        if self.log:
            return math.floor(low * ((high + 1) / low) ** quantile)
        if self.distribution == "int":
            return low + self.step * int(quantile * ((high - low) // self.step + 1))
        return low + quantile * (high - low)

    def extremes(self) -> list[Any]:
        """The values that a check must try. Of whole numbers, both an odd and an even one."""
        return [*self.values, *([self.values[0] + self.step] if self.distribution == "int" else [])]


class Space:
    """What is drawn over one blueprint."""

    def __init__(self, blueprint: Blueprint) -> None:
        self.blueprint = blueprint
        waiting = {
            name: [Parameter.of(name, entry) for entry in entries]
            for name, (entries, _) in blueprint.space.items()
        }
        self.ranges: dict[str, list[Parameter]] = {}
        """Each setting after those that it depends on."""
        while ready := [n for n, own in waiting.items() if not _conditions(own) & waiting.keys()]:
            self.ranges |= {name: waiting.pop(name) for name in ready}
        self.parameters = [each for own in self.ranges.values() for each in own]
        self._circular = list(waiting)

    @cached_property
    def _fixed(self) -> dict[str, Any]:
        return self.blueprint.settings().flat()

    @property
    def size(self) -> float:
        """The most different draws that it can have."""
        return math.prod(sum(each.size for each in own) for own in self.ranges.values())

    def draw(self, choose: Callable[[Parameter], Any]) -> dict[str, Any]:
        """A value for each setting that has a range whose condition holds."""
        drawn: dict[str, Any] = {}
        for name, own in self.ranges.items():
            if parameter := next((each for each in own if each.applies(self._fixed | drawn)), None):
                drawn[name] = choose(parameter)
        return drawn

    def used_for(self, drawn: Mapping[str, Any]) -> list[Parameter]:
        """The ranges that these values were drawn from."""
        known = self._fixed | dict(drawn)
        return [next(each for each in self.ranges[name] if each.applies(known)) for name in drawn]

    def label(self, parameter: Parameter) -> str:
        """Optuna wants one range for a name."""
        several = len(self.ranges[parameter.name]) > 1 and parameter.when
        return f"{parameter.name} when {assignments(parameter.when)}" if several else parameter.name

    def with_guess(self, guess: Mapping[str, Any]) -> dict[str, Any] | None:
        """One draw that has those of the guess's values which are searched, if there is any."""
        wanted = {name: value for name, value in guess.items() if name in self.ranges}
        return self._completed(wanted, list(wanted)) if wanted else None

    def _completed(self, given: dict[str, Any], unsure: list[str]) -> dict[str, Any] | None:
        """Give values to the conditions of each `unsure` setting, so that it is drawn as given."""
        if not unsure:
            drawn = self.draw(partial(_given_or_first, given))
            return drawn if given.items() <= drawn.items() else None
        name, *rest = unsure
        if not any(given[name] in each for each in self.ranges[name]):
            return None
        free = sorted(_conditions(self.ranges[name]) & self.ranges.keys() - given.keys())
        choices = ([value for each in self.ranges[n] for value in each.values] for n in free)
        for values in itertools.product(*choices):
            more = given | dict(zip(free, values, strict=True))
            first = next((p for p in self.ranges[name] if p.applies(self._fixed | more)), None)
            if first and given[name] in first and (found := self._completed(more, rest + free)):
                return found
        return None

    def corners(self, names: tuple[str, ...], *, every: bool = False) -> Iterator[Blueprint]:
        """The blueprint at the extremes of these settings: in every combination, or every pair.

        Extremes that break a constraint give way to one draw that meets them all.
        """
        formulas = (*self.blueprint.formulas.values(), *self.blueprint.constraints)
        found = self._extremes({*names, *(name for each in formulas for name in each.names)}, every)
        if not self.blueprint.constraints or self._allowed is None:
            return found
        return itertools.chain(filter(_meets_constraints, found), [self._allowed])

    def corners_of(self, *effects: Effect, every: bool = False) -> Iterator[Blueprint]:
        """The corners of the settings that affect any of these things."""
        return self.corners(settings_affecting(*effects), every=every)

    @cached_property
    def _allowed(self) -> Blueprint | None:
        draws = random.Random(0)
        drawn = (self.draw(lambda each: each.at(draws.random())) for _ in range(DRAWS))
        return next(filter(_meets_constraints, map(self.blueprint.drawn, drawn)), None)

    def _extremes(self, names: set[str], every: bool) -> Iterator[Blueprint]:
        axes = {
            name: [value for each in own for value in each.extremes()]
            + ([self._fixed[name]] if own[-1].when and name in self._fixed else [])
            for name, own in self.ranges.items()
            if name in names
        }
        counts = tuple(map(len, axes.values()))
        for row in itertools.product(*map(range, counts)) if every else combinations(counts):
            yield self.blueprint.drawn({n: axes[n][at] for n, at in zip(axes, row, strict=True)})

    def mistakes(self) -> Iterator[Mistake]:
        if self.blueprint.constraints and self._allowed is None:
            yield ("search", "where"), f"is met by none of {DRAWS} draws. Narrow the ranges to it."
        for name in self._circular:
            key = (*self.blueprint.space[name][1], 0, "when")
            yield key, "depends on itself. Remove one condition."
        for name, own in self.ranges.items():
            for index, parameter in enumerate(own):
                key = (*self.blueprint.space[name][1], index)
                yield from self._in_condition(parameter, (*key, "when"))
                if any(_clash(earlier, parameter) for earlier in own[:index]):
                    way_out = "Give each a `when` of its own. Only the last may go without."
                    yield key, f"can apply where an earlier range does. {way_out}"

    def _in_condition(self, parameter: Parameter, key: Key) -> Iterator[Mistake]:
        for name, wanted in parameter.when.items():
            others = self.ranges.get(name, [])
            if any(each.distribution != "choice" for each in others):
                cause = "is drawn from a range."
                yield (*key, name), f"{cause} A condition needs a choice, or a fixed setting."
            elif others and not any(value in each for each in others for value in wanted):
                own_choices = self.blueprint.space[name][1][0] == "arms" and key[0] == "search"
                if not own_choices:  # An arm may narrow a choice that the shared ranges ask about.
                    yield (*key, name), f"is never drawn. Add it to the choices of {name}."


def _meets_constraints(blueprint: Blueprint) -> bool:
    return not blueprint.broken_constraint()


def _given_or_first(given: Mapping[str, Any], parameter: Parameter) -> Any:
    name = parameter.name
    return given[name] if name in given and given[name] in parameter else parameter.values[0]


def _conditions(parameters: list[Parameter]) -> set[str]:
    return {name for each in parameters for name in each.when}


def _clash(earlier: Parameter, later: Parameter) -> bool:
    shared = earlier.when.keys() & later.when.keys()
    both_hold = all(set(earlier.when[name]) & set(later.when[name]) for name in shared)
    return both_hold and (bool(later.when) or not earlier.when)
