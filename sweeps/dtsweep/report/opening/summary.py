"""The report's opening: who wins, by how much, how surely, and how far it extrapolates."""

from collections.abc import Iterator
from typing import NamedTuple

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.report.figures import costs
from dtsweep.report.opening import caveats, effects, extrapolation, failures, overthinking
from dtsweep.report.opening.next_step import how_to_decide
from dtsweep.report.opening.phrases import capitalised, name_of, p_in_brackets, score_range, within
from dtsweep.report.opening.search import choice, what_mattered
from dtsweep.report.opening.unfinished import progress_so_far
from dtsweep.report.report_data import ReportData
from dtsweep.store.redaction import with_shell_variables
from dtsweep.store.sweep_records import DEFAULT_ARM
from dtsweep.text.words import counted, listing, points, with_spread

MOST_SENTENCES = 5
"""Optional sentences are cut to this total. Any that it would mislead to leave out are not."""


class Opening(NamedTuple):
    sentences: list[str]
    command: str = ""
    """The command that may decide an undecided comparison. The last sentence introduces it."""


def opening_of(report: ReportData) -> Opening:
    test = report.headline
    warnings = list(caveats.of_headline(report, test)) if test else []
    if not report.has_ended:
        return Opening([*progress_so_far(report), *warnings])
    if test is None:
        return Opening([])
    best = test.ranking[0]
    if sentences := failures.nothing_learned(report):
        return Opening([*sentences, *_search(report, best), *caveats.sweeps_left_out(report, test)])
    if failures.is_too_hard(test):
        sentences = [caveats.too_hard(report.hardest), *failures.why_nothing_is_solved(test)]
        return Opening([*sentences, *_search(report, best), *warnings])

    top = _Leaders(test)
    first = [*caveats.harder_test(report, test), top.result(), *top.speed(), *top.first_lead()]
    first += failures.rivals_that_did_not_learn(top.comparisons)
    of_grid = report.effects(report.results_of(best), best.evaluation.name)
    beaten = [row.other for row in top.leads if row.gap > 0]
    # Overthinking may explain a lead over the beaten cells, or an effect that rests on all cells.
    explained = (
        test.groups
        if any(row.is_settled for row in of_grid.rows) and of_grid.is_factorial
        else beaten
    )
    unbeaten = [group for group in test.groups if not any(group is other for other in explained)]
    explanations = [
        *effects.sentences(of_grid),
        *overthinking.sentences(explained),
        *costs.advantages(top.leader, beaten),
    ]
    search = list(_search(report, top.leader))
    optional = [
        *what_mattered(top.leader.cell, report.results_of(top.leader)),
        *extrapolation.how_far(report, top.leader, top.baseline, top.it),
        *extrapolation.steps(report, top.leader, top.it),
        *top.further_leads(),
        *overthinking.sentences(unbeaten),
    ]
    advice, command = top.advice(report)
    room = max(
        0 if search else 1, MOST_SENTENCES - len(first) - len(search) - len(warnings) - len(advice)
    )
    return Opening([*first, *search, *optional[:room], *explanations, *warnings, *advice], command)


class _Leaders:
    """Sentences on the best cell, the cells level with it, the baseline and the runner-up."""

    def __init__(self, test: ComparisonSet) -> None:
        self.test = test
        self.leader, *self.level = test.leaders
        self.it = name_of(self.leader) if self.level else "it"
        """How later sentences refer to the leader."""
        self.baseline = baseline = test.baseline_of(self.leader)
        second = next(iter(self.level or test.ranking[1:]), None)
        self.against_second = test.between(self.leader, second) if second else None
        self.comparisons = [self.against_second] if self.against_second else []
        if baseline and baseline.scores and baseline is not second:
            self.comparisons.insert(0, test.between(self.leader, baseline))
        self.leads = [row for row in self.comparisons if row.lead and not row.is_level]

    def result(self) -> str:
        best = self.leader
        lengths = {row.within for row in self.comparisons}
        length = lengths.pop() if len(lengths) == 1 else None
        cuts = [group.cut_at for group in self.test.ranking if group.cut_at]
        limit = length or (min(cuts) if cuts and min(cuts) >= best.length else None)
        where = f"{best.evaluation.name}{within(limit)}"
        unfinished = any(group.unfinished for group in self.test.groups)
        seeds = f"{counted(len(best.scores), 'seed')}{_diverged(best)}{_examples([best], ' and')}"
        shortened = best.within(length)
        score = f"{with_spread(shortened.mean, shortened.sd)} over {seeds}"
        if self.level:
            text = self._shared_result(length, where)
        elif self.comparisons and not any(row.why_incomparable for row in self.comparisons):
            beats_all = all(row.verdict == "better" for row in self.comparisons)
            wins = beats_all and not unfinished and (limit or not cuts)
            text = f"{name_of(best)} {'wins' if wins else 'leads'} on {where}, with {score}"
        else:
            alone = len(self.test.groups) == 1 and name_of(best) == DEFAULT_ARM
            text = f"{'The net' if alone else name_of(best)} scores {score} on {where}"
        text += ", so far" if unfinished else ""
        level = (row for row in self.comparisons if not any(row is lead for lead in self.leads))
        return f"{text}{next(filter(None, map(_tuning, level)), '')}."

    def _shared_result(self, length: int | None, where: str) -> str:
        """Name the cells that share the top. Call it a tie only if every verdict is one."""
        top = [g for g in self.test.groups if any(g is leader for leader in self.test.leaders)]
        names = listing(list(map(name_of, top)))
        best = self.test.ranking[0]
        verdicts = {self.test.between(best, group).verdict for group in top if group is not best}
        counts = {len(group.scores) for group in top}
        seeds = counted(max(counts), "seed")
        if len(counts) > 1:
            seeds = f"{min(counts)} to {seeds}"
        if verdicts == {"both_solve"}:
            both = "both" if len(top) == 2 else "all"
            return f"{names} {both} solve {where} with all {seeds}{_examples(top, ', on')}"
        means = [group.within(length).mean for group in top]
        verb = "tie for the best" if verdicts == {"tied"} else "share the lead"
        score = score_range(min(means), max(means))
        return f"{names} {verb} on {where}, at {score} over {seeds}{_examples(top, ' and')}"

    def speed(self) -> Iterator[str]:
        """Compare the two fastest of the cells that share the top."""
        row = self.against_second
        if not (self.level and row and row.speed):
            return
        speed, p = row.speed, p_in_brackets(row.speed.p_value)
        first, second = name_of(row.group), name_of(row.other)
        sooner, later = (side.solved_at or 0 for side in row.sides)
        when = f"at iteration {sooner:,g}" + ("" if sooner == later else f" against {later:,g}")
        needs = f"needs {speed.ratio:.0%} of the {speed.unit} of {second} to solve it, {when}"
        if row.solved_verdict == "sooner":
            yield f"{first} is faster: it {needs}, and that is settled {p}."
        elif speed.ratio == 1:
            yield f"{first} and {second} need as many {speed.unit} to solve it, {when}."
        else:
            yield f"{first} {needs}, but which is faster is not settled {p}."

    def first_lead(self) -> Iterator[str]:
        if self.baseline and not self.baseline.scores:
            yield f"The baseline, {name_of(self.baseline)}, has no result yet."
        elif self.leads:
            yield self._lead(self.leads[0])
        if row := next((row for row in self.comparisons if row.why_incomparable), None):
            it, other = capitalised(self.it), name_of(row.other)
            yield f"{it} cannot be compared with {other}: {row.why_incomparable}."

    def further_leads(self) -> list[str]:
        return [self._lead(row) for row in self.leads[1:] if row.verdict == "better"]

    def advice(self, report: ReportData) -> tuple[list[str], str]:
        """Return the closing sentence, if anything is undecided, and the command that follows."""
        row = next((row for row in self.comparisons if row.verdict == "undecided"), None)
        if row is None:
            second = self.against_second
            all_succeed = all(group.succeeded == 1 for group in self.test.leaders)
            if self.level and all_succeed and second and second.solved_verdict != "sooner":
                text = "Every seed of these succeeds, so it takes a harder test to tell them apart."
                return [text], ""
            return [], ""
        clause, command = how_to_decide(row, self.test, report)
        if row is not self.comparisons[0] or (self.baseline and not self.baseline.scores):
            what = "Its lead over" if row.gap else "A tie with"
            clause = f"{what} {name_of(row.other)} is not settled: {clause}"
        return [clause[0].upper() + clause[1:] + (":" if command else ".")], with_shell_variables(
            command
        )

    def _lead(self, row: Comparison) -> str:
        other = row.other
        gap = points(abs(row.gap)).lstrip("+")
        rival = "the baseline" if other is self.baseline else "the runner-up"
        if other is not self.baseline or name_of(other) != DEFAULT_ARM:
            rival += f", {name_of(other)}{_diverged(other)},"
        limit = row.within or row.group.cut_at or other.cut_at
        who = f"Within {counted(limit, 'iteration')}, {self.it}" if limit else capitalised(self.it)
        text = f"{who} is {gap} points {'ahead of' if row.gap > 0 else 'behind'} {rival}"
        tuning = _tuning(row)
        if row.p_adjusted is None:
            return f"{text} but one seed cannot settle that{tuning}."
        if row.verdict == "better":
            text = f"{who} beats {rival} by {gap} points,"
        settled = "and that is settled" if row.is_significant else "but that is not settled"
        return f"{text} {settled} {p_in_brackets(row.p_adjusted)}{tuning}."


def _tuning(row: Comparison) -> str:
    return f"; the tuning was unequal, since {row.unequal_tuning}" if row.unequal_tuning else ""


def _examples(groups: list[Group], joining_word: str) -> str:
    """Give the number of test examples, unless it is unknown, as it is for imported runs."""
    fewest = min(group.examples for group in groups)
    return f"{joining_word} {counted(fewest, 'example')}" if fewest else ""


def _diverged(group: Group) -> str:
    diverged = group.count("diverged")
    return f" ({diverged} of {len(group.scores)} diverged)" if diverged else ""


def _search(report: ReportData, best: Group) -> Iterator[str]:
    return choice(best.cell, report.results_of(best))
