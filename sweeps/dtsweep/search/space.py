"""A search space, without Optuna, so that `plan` can check it and cost it."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from dtsweep.grid.blueprints import Blueprint
from dtsweep.spec.document import Mistake
from dtsweep.spec.schema import DISTRIBUTIONS


@dataclass(frozen=True)
class Parameter:
    name: str
    distribution: str
    values: list[Any]
    """The choices, or the two ends."""
    when: dict[str, list[Any]]

    def at(self, quantile: float) -> Any:
        """The value below which that share of random draws falls."""
        if self.distribution == "choice":
            return self.values[int(quantile * len(self.values))]
        low, high = self.values
        if self.distribution == "log_uniform":
            return low * (high / low) ** quantile
        if self.distribution == "int":
            return low + int(quantile * (high - low + 1))
        return low + quantile * (high - low)

    def extremes(self) -> list[Any]:
        """The values that a check must try. Of whole numbers, both an odd and an even one."""
        return [*self.values, *([self.values[0] + 1] if self.distribution == "int" else [])]


class Space:
    def __init__(self, entries: Mapping[str, Any], fixed: Mapping[str, Any]) -> None:
        """A setting that is `fixed` on the command line is not searched."""
        waiting = {}
        for name, entry in entries.items():
            kind = next(key for key in DISTRIBUTIONS if key in entry)
            if name not in fixed:
                distinct = list(dict.fromkeys(entry[kind]))
                waiting[name] = Parameter(name, kind, distinct, entry.get("when", {}))
        self.parameters: list[Parameter] = []
        """Each after those that it depends on."""
        while ready := [p for p in waiting.values() if not p.when.keys() & waiting.keys()]:
            self.parameters += [waiting.pop(parameter.name) for parameter in ready]
        self._circular = list(waiting)

    def draw(self, blueprint: Blueprint, choose: Callable[[Parameter], Any]) -> dict[str, Any]:
        """A value for each parameter whose condition holds."""
        drawn: dict[str, Any] = {}
        settings = blueprint.settings().flat()
        for parameter in self.parameters:
            known = settings | drawn
            if all(known.get(name) in wanted for name, wanted in parameter.when.items()):
                drawn[parameter.name] = choose(parameter)
        return drawn

    def corners(self, blueprint: Blueprint, names: tuple[str, ...]) -> Iterator[Blueprint]:
        """The blueprint at every combination of the extremes of these settings."""
        own = blueprint.settings().flat()
        axes = {
            p.name: p.extremes() + ([own[p.name]] if p.when and p.name in own else [])
            for p in self.parameters
            if p.name in names
        }
        for values in itertools.product(*axes.values()):
            yield blueprint.drawn(dict(zip(axes, values, strict=True)))

    def mistakes(self) -> Iterator[Mistake]:
        for name in self._circular:
            yield ("search", "space", name, "when"), "depends on itself. Remove one condition."
        by_name = {parameter.name: parameter for parameter in self.parameters}
        for parameter in self.parameters:
            for name, wanted in parameter.when.items():
                other = by_name.get(name)
                key = ("search", "space", parameter.name, "when", name)
                if other and other.distribution != "choice":
                    yield (
                        key,
                        "is drawn from a range. A condition needs a choice, or a fixed setting.",
                    )
                elif other and not set(wanted) & set(other.values):
                    yield key, f"is never drawn. Add it to the choices of {name}."
