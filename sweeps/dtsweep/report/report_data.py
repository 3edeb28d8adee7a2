"""What a report is about: one sweep, or several side by side."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.analysis.headline import hardest_first, headline
from dtsweep.analysis.tables import Results
from dtsweep.report.appearance import Look
from dtsweep.store.records import Candidate
from dtsweep.store.status import Trial, is_finished
from dtsweep.text.words import qualified


class ReportData:
    def __init__(self, sweeps: Sequence[Results]) -> None:
        self.sweeps, self.look = sweeps, Look(sweeps)

    @property
    def has_ended(self) -> bool:
        """Whether all is in, but for trials that failed."""
        return all(
            is_finished(each.sweep, [trial for trial in each.trials if trial.state != "failed"])
            for each in self.sweeps
        )

    def qualifier(self, results: Results) -> str | None:
        """What goes before its cells' labels."""
        return results.sweep.name if len(self.sweeps) > 1 else None

    @cached_property
    def panels(self) -> dict[str, list[Group]]:
        """The groups by their evaluation's name: the headline, and then from the last written."""
        first = [self.headline.ranking[0].evaluation.name] if self.headline else []
        return {name: self._panels[name] for name in (*first, *self._panels)}

    @cached_property
    def headline(self) -> ComparisonSet | None:
        return headline(list(self._contests.values()))

    @property
    def hardest(self) -> ComparisonSet:
        """There is one wherever there is a headline."""
        return hardest_first(list(self._contests.values()))[0]

    @cached_property
    def _panels(self) -> dict[str, list[Group]]:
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
            if not isinstance(cell, Candidate)
        }

    def is_on_the_way(self, evaluation: str) -> bool:
        """Whether it is of a numbered epoch, and so is shown only against the epoch."""
        own, first = (self.panels[n][0].evaluation for n in (evaluation, next(iter(self.panels))))
        return isinstance(own.checkpoint, int) and own.checkpoint != first.checkpoint

    def results_of(self, group: Group) -> Results:
        return next(each for each in self.sweeps if self.qualifier(each) == group.sweep)

    def contest(self, evaluation: str) -> ComparisonSet:
        return self._contests[evaluation]

    @cached_property
    def _contests(self) -> dict[str, ComparisonSet]:
        return {name: self._contest(panel) for name, panel in self._panels.items()}

    def _contest(self, panel: list[Group]) -> ComparisonSet:
        """Its baseline and its margin are those of the first sweep that has the evaluation."""
        groups = [group for group in panel if self.results_of(group).contends(group)]
        looks = max(self.results_of(group).sweep.looks for group in panel)
        first = self.results_of(panel[0])
        return ComparisonSet(groups, first.sweep.baseline, panel[0].sweep, looks, first.margin)

    def rank(self, label: str) -> int:
        """A cell's place from 0, by the headline evaluation. One without a score comes last."""
        return self._ranks.get(label, len(self._ranks))

    @cached_property
    def _ranks(self) -> dict[str, int]:
        groups = [group for group in next(iter(self.panels.values()), ()) if group.scores]
        first = [*self.headline.leaders, *self.headline.ranking] if self.headline else []
        ranked = [*first, *sorted(groups, key=lambda group: -group.mean)]
        return {label: at for at, label in enumerate(dict.fromkeys(g.label for g in ranked))}
