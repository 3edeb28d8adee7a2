"""What a report is about: one sweep, or several side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dtsweep.analysis.comparisons import Baselines
from dtsweep.analysis.groups import Group
from dtsweep.analysis.tables import Results
from dtsweep.store.status import Trial
from dtsweep.words import qualified


class Subject:
    def __init__(self, sweeps: Sequence[Results]) -> None:
        self.sweeps = sweeps

    def qualifier(self, results: Results) -> str | None:
        """What goes before its cells' labels."""
        return results.sweep.name if len(self.sweeps) > 1 else None

    @cached_property
    def panels(self) -> dict[str, list[Group]]:
        """The groups by their evaluation's name, from the first sweep's headline on."""
        panels: dict[str, list[Group]] = defaultdict(list)
        for results in self.sweeps:
            sweep = self.qualifier(results)
            for name, groups in reversed(results.panels.items()):
                panels[name] += [
                    replace(group, sweep=sweep) if sweep else group for group in groups
                ]
        return dict(panels)

    @cached_property
    def cells(self) -> dict[str, list[Trial]]:
        """Each cell's trials by its label. A search's samples are not among them."""
        return {
            qualified(self.qualifier(results), cell.label): trials
            for results in self.sweeps
            for cell, trials in results.by_cell
            if cell.stage != "search"
        }

    def contenders(self, groups: Sequence[Group]) -> list[Group]:
        return [g for g in groups if g.measured and any(each.contends(g) for each in self.sweeps)]

    def baselines(self, groups: Sequence[Group]) -> Baselines:
        """The baselines, which come from the first sweep that has any of the groups."""
        present = {group.sweep for group in groups}
        first = next((r for r in self.sweeps if self.qualifier(r) in present), self.sweeps[0])
        return Baselines(groups, first.sweep.baseline, self.qualifier(first))
