"""The results that a report shows: those of one sweep, or of several side by side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.analysis.effects import Effects
from dtsweep.analysis.groups import Group
from dtsweep.analysis.headline import hardest_first, headline
from dtsweep.analysis.ranking import best_first
from dtsweep.analysis.results import Results
from dtsweep.report.appearance import Appearance
from dtsweep.store.status import Trial, is_finished
from dtsweep.store.sweep_records import Candidate
from dtsweep.text.words import with_sweep_name


class ReportData:
    def __init__(self, sweeps: Sequence[Results], cells: Sequence[str] | None = None) -> None:
        self.sweeps, self.appearance = sweeps, Appearance(sweeps, cells)

    @cached_property
    def has_ended(self) -> bool:
        """Whether every trial has finished or failed."""
        return all(
            is_finished(results.sweep, [t for t in results.trials if t.state != "failed"])
            for results in self.sweeps
        )

    def label_prefix(self, results: Results) -> str | None:
        """Return the sweep's name if its cells' labels need it, to tell them from other sweeps'."""
        return results.sweep.name if len(self.sweeps) > 1 else None

    def results_of(self, group: Group) -> Results:
        return next(results for results in self.sweeps if self.label_prefix(results) == group.sweep)

    @cached_property
    def cells(self) -> dict[str, list[Trial]]:
        """Each cell's trials by its label, without a search's samples."""
        return {
            with_sweep_name(self.label_prefix(results), cell.label): trials
            for results in self.sweeps
            for cell, trials in sorted(
                results.by_cell, key=lambda pair: self.appearance.place(results, pair[0])
            )
            if not isinstance(cell, Candidate)
        }

    @cached_property
    def panels(self) -> dict[str, list[Group]]:
        """The groups by their test's name. The headline is first, and the rest are in reverse."""
        first = [self.headline.ranking[0].evaluation.name] if self.headline else []
        return {name: self._panels[name] for name in (*first, *self._panels)}

    @cached_property
    def _panels(self) -> dict[str, list[Group]]:
        panels: dict[str, list[Group]] = defaultdict(list)
        for results in self.sweeps:
            sweep = self.label_prefix(results)
            for name, groups in reversed(results.panels.items()):
                ordered = sorted(
                    groups, key=lambda group: self.appearance.place(results, group.cell)
                )
                panels[name] += [replace(g, sweep=sweep) if sweep else g for g in ordered]
        return dict(panels)

    def is_earlier_epoch(self, evaluation: str) -> bool:
        """Whether this tests an earlier epoch than the headline. It is then plotted by epoch."""
        checkpoint = self.panels[evaluation][0].evaluation.checkpoint
        first_panel = next(iter(self.panels.values()))
        return isinstance(checkpoint, int) and checkpoint != first_panel[0].evaluation.checkpoint

    @cached_property
    def headline(self) -> ComparisonSet | None:
        return headline(list(self._comparison_sets.values()))

    @property
    def hardest(self) -> ComparisonSet:
        """The hardest test with results. It exists whenever `headline` does."""
        return hardest_first(list(self._comparison_sets.values()))[0]

    def comparison_set(self, evaluation: str) -> ComparisonSet:
        return self._comparison_sets[evaluation]

    @cached_property
    def _comparison_sets(self) -> dict[str, ComparisonSet]:
        sets = {}
        for name, panel in self._panels.items():
            groups = [group for group in panel if self.results_of(group).is_compared(group)]
            looks = max(self.results_of(group).sweep.looks for group in panel)
            first = self.results_of(panel[0])  # This sweep decides the baseline and the margin.
            baseline = first.sweep.baseline
            sets[name] = ComparisonSet(
                groups, baseline, panel[0].sweep, looks, first.margin, not self.has_ended
            )
        return sets

    def effects(self, results: Results, evaluation: str) -> Effects:
        return results.effects_on(evaluation, lambda group: group.cell.arm_label)

    def drawn(self, labels: Iterable[str]) -> list[str]:
        """Return the labels that the files show: all but those of cells that were not chosen."""
        chosen = self.appearance.chosen
        return [
            label for label in labels if label in chosen or not chosen or label not in self.cells
        ]

    def rank(self, label: str) -> int:
        """Return a cell's rank on the headline test, from 0. A cell without a score comes last.

        Rank 0 is "the best cell" of the opening, the legends and the heat maps alike.
        """
        return self._ranks.get(label, len(self._ranks))

    @cached_property
    def _ranks(self) -> dict[str, int]:
        compared = [*self.headline.leaders, *self.headline.ranking] if self.headline else []
        ranked = [*compared, *best_first(next(iter(self.panels.values()), ()))]
        return {label: rank for rank, label in enumerate(dict.fromkeys(g.label for g in ranked))}
