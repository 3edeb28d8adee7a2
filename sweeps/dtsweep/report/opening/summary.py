"""The report's opening: who wins, by how much, whether that is settled, and how far it reaches."""

from collections.abc import Iterator
from typing import NamedTuple

from dtsweep.analysis.comparisons import Comparison, ComparisonSet
from dtsweep.analysis.groups import Group
from dtsweep.analysis.headline import is_scored_on
from dtsweep.report.figures import costs
from dtsweep.report.opening import extrapolation, failures, limits, overthinking
from dtsweep.report.opening.next_step import way_to_settle
from dtsweep.report.opening.phrases import at_start, chance, name_of, within
from dtsweep.report.opening.unfinished import standing
from dtsweep.report.report_data import ReportData
from dtsweep.search.winners import objective_of
from dtsweep.store.records import DEFAULT_ARM
from dtsweep.store.redaction import as_printed
from dtsweep.text.words import assignments, counted, listing, percent, points, with_spread

MOST_SENTENCES = 5
"""What would be misleading to leave out is said even beyond these."""


class Answer(NamedTuple):
    sentences: list[str]
    command: str = ""
    """What would settle an open comparison. The last sentence leads up to it."""


def answer(subject: ReportData) -> Answer:
    contest = subject.headline
    if not subject.has_ended:
        caveats = [*limits.of_headline(subject, contest)] if contest else []
        return Answer([*standing(subject), *caveats])
    if contest is None:
        return Answer([])
    best, caveats = contest.ranking[0], list(limits.of_headline(subject, contest))
    if said := failures.nothing_learned(subject):
        return Answer([*said, *_search(subject, best), *limits.left_out(subject, contest)])
    if best.mean < failures.LITTLE and not is_scored_on(contest):
        opening = [limits.too_hard(subject.hardest), *failures.why_nothing_is_solved(contest)]
        return Answer([*opening, *_search(subject, best), *caveats])

    podium = _Podium(contest)
    leader, it = podium.leader, name_of(podium.leader) if podium.tied else "it"
    opening = [*limits.harder_test(subject, contest), podium.who(), *podium.speed()]
    opening += [*podium.leads(it), *failures.failed_rivals(podium.compared)]
    beaten = [row.other for row in podium.compared if _has_a_lead(row) and row.gap > 0]
    uneven = [*overthinking.sentences(beaten), *costs.advantages(leader, beaten)]
    unbeaten = [group for group in contest.groups if not any(group is each for each in beaten)]
    searched = list(_search(subject, leader))
    extras = [
        *searched[:1],
        *extrapolation.how_far(subject, leader, podium.baseline, it),
        *extrapolation.steps(subject, leader, it),
        *searched[1:],
        *podium.lead_over_second(it),
        *overthinking.sentences(unbeaten),
    ]
    closing, command = podium.advice(subject)
    room = max(2 if searched else 1, MOST_SENTENCES - len(opening) - len(caveats) - len(closing))
    return Answer([*opening, *extras[:room], *uneven, *caveats, *closing], command)


class _Podium:
    """The best cell of the headline, those that are level with it, and its rivals."""

    def __init__(self, contest: ComparisonSet) -> None:
        self.contest, (self.leader, *self.tied) = contest, contest.leaders
        self.baseline = baseline = contest.baseline_of(self.leader)
        second = next(iter(self.tied or contest.ranking[1:]), None)
        self.main = contest.between(self.leader, baseline) if baseline and baseline.scores else None
        self.second = contest.between(self.leader, second) if second else None
        rows = {id(row.other): row for row in (self.main, self.second) if row}
        self.compared = list(rows.values())

    def who(self) -> str:
        lengths, best = {row.within for row in self.compared}, self.leader
        length = lengths.pop() if len(lengths) == 1 else None
        cut = [group.cut_at for group in self.contest.ranking if group.cut_at]
        limit = length or (min(cut) if cut and min(cut) >= best.length else None)
        where, shown = f"on {best.evaluation.name}{within(limit)}", best.within(length)
        unfinished = any(group.unfinished for group in self.contest.groups)
        seeds = f"{counted(len(best.scores), 'seed')}{_lost(best)}{_examples([best], ' and')}"
        score = f"{with_spread(shown.mean, shown.sd)} over {seeds}"
        if self.tied:
            said = self._level(length, where)
        elif self.compared and not any(row.obstacle for row in self.compared):
            settled = all(row.verdict == "better" for row in self.compared)
            wins = settled and not unfinished and bool(limit or not cut)
            said = f"{name_of(best)} {'wins' if wins else 'leads'} {where}, with {score}"
        else:
            alone = len(self.contest.groups) == 1 and name_of(best) == DEFAULT_ARM
            said = f"{'The net' if alone else name_of(best)} scores {score} {where}"
        return f"{said}{', so far' * unfinished}."

    def _level(self, length: int | None, where: str) -> str:
        """Of cells that share the top, it says a tie only where each verdict is one."""
        top = [g for g in self.contest.groups if any(g is each for each in self.contest.leaders)]
        best, names = self.contest.ranking[0], listing(list(map(name_of, top)))
        verdicts = {self.contest.between(best, g).verdict for g in top if g is not best}
        counts = {len(group.scores) for group in top}
        seeds = counted(max(counts), "seed")
        seeds = seeds if len(counts) == 1 else f"{min(counts)} to {seeds}"
        if verdicts == {"both_solve"}:
            solve = f"{'both' if len(top) == 2 else 'all'} solve {where.removeprefix('on ')}"
            return f"{names} {solve} with all {seeds}{_examples(top, ', on')}"
        means = sorted(group.within(length).mean for group in top)
        at = " to ".join(dict.fromkeys(map(percent, (means[0], means[-1]))))
        stand = "tie for the best" if verdicts == {"tied"} else "share the lead"
        return f"{names} {stand} {where}, at {at} over {seeds}{_examples(top, ' and')}"

    def speed(self) -> Iterator[str]:
        """Between the two fastest of the cells that are level."""
        if not (self.tied and (row := self.second) and (speed := row.speed)):
            return
        own, its = (side.solved_at or 0 for side in row.sides)
        first, second = name_of(row.group), name_of(row.other)
        at = f"at iteration {own:,g}" + ("" if own == its else f" against {its:,g}")
        needs = f"needs {speed.ratio:.0%} of the {speed.unit} of {second} to solve it, {at}"
        if row.solved_verdict == "sooner":
            yield f"{first} is faster: it {needs}, and that is settled {chance(speed.p_value)}."
        elif speed.ratio == 1:
            yield f"{first} and {second} need as many {speed.unit} to solve it, {at}."
        else:
            yield f"{first} {needs}, but which is faster is not settled {chance(speed.p_value)}."

    def leads(self, it: str) -> Iterator[str]:
        if self.baseline and not self.main:
            yield f"The baseline, {name_of(self.baseline)}, has no result yet."
        elif row := next(filter(_has_a_lead, self.compared), None):
            yield self._lead(row, it)
        for row in [row for row in self.compared if row.obstacle][:1]:
            yield f"{at_start(it)} cannot be compared with {name_of(row.other)}: {row.obstacle}."

    def lead_over_second(self, it: str) -> Iterator[str]:
        later = list(filter(_has_a_lead, self.compared))[1:]
        return (self._lead(row, it) for row in later if row.verdict == "better")

    def advice(self, subject: ReportData) -> tuple[list[str], str]:
        """The last sentence, if anything is open, and its command."""
        row = next((each for each in self.compared if each.verdict == "undecided"), None)
        if row is None:
            succeed = all(group.succeeded == 1 for group in (self.leader, *self.tied))
            if self.tied and succeed and self.second and self.second.solved_verdict != "sooner":
                return ["Every seed of these succeeds, so it takes a harder test to part them."], ""
            return [], ""
        clause, command = way_to_settle(row, self.contest, subject)
        if row is not self.compared[0] or (self.baseline and not self.main):
            what = "Its lead over" if row.gap else "A tie with"
            clause = f"{what} {name_of(row.other)} is not settled: {clause}"
        return [clause[0].upper() + clause[1:] + (":" if command else ".")], as_printed(command)

    def _lead(self, row: Comparison, it: str) -> str:
        other, gap, who = row.other, points(abs(row.gap)).lstrip("+"), at_start(it)
        role = "the baseline" if self.baseline is other else "the runner-up"
        named = f"{role}, {name_of(other)}{_lost(other)},"
        rival = role if name_of(other) == DEFAULT_ARM == role[4:] else named
        if limit := row.within or row.group.cut_at or other.cut_at:
            who = f"Within {counted(limit, 'iteration')}, {it}"
        stands = f"{who} is {gap} points {'ahead of' if row.gap > 0 else 'behind'} {rival}"
        if row.p_adjusted is None:
            return f"{stands} but one seed cannot settle that."
        if row.verdict == "better":
            stands = f"{who} beats {rival} by {gap} points,"
        settled = "and that is settled" if row.is_significant else "but that is not settled"
        return f"{stands} {settled} {chance(row.p_adjusted)}."


def _has_a_lead(row: Comparison) -> bool:
    return bool(row.lead) and not row.is_level


def _examples(groups: list[Group], before: str) -> str:
    """How many a sentence rests on. That is not known of imported runs."""
    fewest = min(group.examples for group in groups)
    return f"{before} {counted(fewest, 'example')}" if fewest else ""


def _search(subject: ReportData, best: Group) -> Iterator[str]:
    if not (sample := best.cell.sample) or not sample.score:
        return
    from dtsweep.report.figures.importance import importances  # Optuna loads slowly.

    results = subject.results_of(best)
    found = importances(results.studies[best.cell.place], results.sweep)
    chose = f"The search chose {assignments(best.cell.values(sample.parameters)) or 'nothing'}"
    mattered = f", and {max(found, key=found.__getitem__)} mattered most" if len(found) > 1 else ""
    yield f"{chose}{mattered}."
    hope = f"It scored {sample.score.text} on the objective, which is optimistic"
    confirmed = (cell for cell in results.winners if cell is best.cell and cell.stage == "confirm")
    for again in filter(None, (objective_of(cell, results.store) for cell in confirmed)):
        hope += f", and {again.text} on {counted(len(best.cell.runs), 'fresh seed')}"
    yield f"{hope}."


def _lost(group: Group) -> str:
    diverged = group.count("diverged")
    return f" ({diverged} of {len(group.scores)} diverged)" if diverged else ""
