"""The table `results`: a row for each cell, and a column for each test."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.analysis.headline import any_scores
from dtsweep.text.words import percent, with_spread

STAR, DAGGER = "*", "\u2020"
FOOTNOTES = {
    STAR: "A star marks a test that ended while a seed was still changing.",
    DAGGER: "A dagger marks a mean with a seed that diverged, which scores 0.",
    " of ": "Brackets count the seeds that have a result, if some lack one.",
}
BOLD = "Bold marks the best of a column, and all that it does not beat."


class Result(NamedTuple):
    text: str = ""
    mean: float | None = None
    is_bold: bool = False


@dataclass(frozen=True)
class ResultsTable:
    tests: list[str]
    rows: dict[str, list[Result]]
    """Each cell's results, by its label."""

    @classmethod
    def of(
        cls, panels: Mapping[str, Sequence[Group]], comparisons: Mapping[str, ComparisonSet]
    ) -> Self:
        tests = _by_size(panels)
        rows = {group.label: [Result()] * len(tests) for name in tests for group in panels[name]}
        for column, name in enumerate(tests):
            bold = {group.label for group in _unbeaten(comparisons[name])}
            for group in (group for group in panels[name] if group.scores):
                result = Result(score_text(group), group.mean, group.label in bold)
                rows[group.label][column] = result
        return cls(tests, rows)

    def only(self, labels: Collection[str]) -> Self:
        return type(self)(self.tests, {n: row for n, row in self.rows.items() if n in labels})

    @property
    def caption(self) -> str:
        results = [result for row in self.rows.values() for result in row]
        bold = [BOLD] if any(result.is_bold for result in results) else []
        marks = (text for mark, text in FOOTNOTES.items() if any(mark in r.text for r in results))
        first = "The mean accuracy over seeds at the last iteration, and its standard deviation."
        return " ".join([first, *bold, *marks])


def score_text(group: Group) -> str:
    """Write a group's mean and spread, with the marks of `FOOTNOTES`."""
    text = with_spread(group.mean, group.sd) if group.measured else "diverged"
    if group.cut_short:
        text += STAR
    if group.measured and group.count("diverged"):
        text += DAGGER
    return f"{text} ({len(group.scores)} of {len(group.trials)})" if group.unfinished else text


def mean_text(group: Group) -> str:
    return percent(group.mean) if group.measured else "diverged"


def _by_size(panels: Mapping[str, Sequence[Group]]) -> list[str]:
    """Put tests that differ only in size together, from the smallest up."""
    kinds = [groups[0].evaluation.apart_from_size for groups in panels.values()]

    def order(name: str) -> tuple[int, float]:
        return kinds.index(panels[name][0].evaluation.apart_from_size), panels[name][0].size

    return sorted(panels, key=order)


def _unbeaten(test: ComparisonSet) -> Iterator[Group]:
    """Yield the best cell and those that it does not beat, if there is a best to speak of."""
    if len(test.ranking) < 2 or test.is_unfinished or not any_scores(test):
        return
    best, *others = test.ranking
    yield best
    for other in others:
        if test.between(best, other).verdict not in ("better", "incomparable"):
            yield other
