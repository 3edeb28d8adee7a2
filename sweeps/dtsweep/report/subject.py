"""What a report is about: one sweep, or several side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dtsweep.analysis.comparisons import Contest
from dtsweep.analysis.groups import Group
from dtsweep.analysis.tables import Results
from dtsweep.report.look import Look
from dtsweep.store.status import Trial
from dtsweep.words import qualified


class Subject:
    def __init__(self, sweeps: Sequence[Results]) -> None:
        self.sweeps, self.look = sweeps, Look(sweeps)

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
                ordered = sorted(groups, key=lambda group: self.look.place(results, group.cell))
                panels[name] += [replace(each, sweep=sweep) if sweep else each for each in ordered]
        return dict(panels)

    @cached_property
    def cells(self) -> dict[str, list[Trial]]:
        """Each cell's trials by its label. A search's samples are not among them."""
        return {
            qualified(self.qualifier(results), cell.label): trials
            for results in self.sweeps
            for cell, trials in sorted(
                results.by_cell, key=lambda e: self.look.place(results, e[0])
            )
            if cell.stage != "search"
        }

    def results_of(self, group: Group) -> Results:
        return next(each for each in self.sweeps if self.qualifier(each) == group.sweep)

    def contest(self, evaluation: str) -> Contest:
        """Its baseline is that of the first sweep that has the evaluation."""
        panel = self.panels[evaluation]
        groups = [group for group in panel if self.results_of(group).contends(group)]
        looks = max(self.results_of(group).sweep.looks for group in panel)
        return Contest(groups, self.results_of(panel[0]).sweep.baseline, panel[0].sweep, looks)

    def rank(self, label: str) -> int:
        """A cell's place from 0, by the headline evaluation. One without a score comes last."""
        return self._ranks.get(label, len(self._ranks))

    @cached_property
    def _ranks(self) -> dict[str, int]:
        groups = [group for group in next(iter(self.panels.values()), ()) if group.scores]
        return {g.label: at for at, g in enumerate(sorted(groups, key=lambda group: -group.mean))}
