"""The report's opening: who wins, by how much, whether that is settled, and how far it reaches."""

from collections.abc import Iterator
from typing import NamedTuple

from dtsweep.analysis.comparisons import Comparison, Contest
from dtsweep.analysis.groups import Group
from dtsweep.report import overthinking, sizes
from dtsweep.report.problems import trained_on
from dtsweep.report.settling import way_to_settle
from dtsweep.report.subject import Subject
from dtsweep.scores import SOLVED
from dtsweep.search.winners import objective_of
from dtsweep.store.records import DEFAULT_ARM
from dtsweep.words import (
    assignments,
    counted,
    listing,
    p_text,
    percent,
    points,
    qualified,
    with_spread,
)

MOST_SENTENCES = 4


class Answer(NamedTuple):
    sentences: list[str]
    command: str = ""
    """What would settle an open comparison. The last sentence leads up to it."""


def answer(subject: Subject) -> Answer:
    """It speaks of the last evaluation on which any cell scores at all."""
    contests = [each for name in subject.panels if (each := subject.contest(name)).ranking]
    if not contests:
        return Answer([])
    contest, opening = next((c for c in contests if c.ranking[0].mean), contests[0]), []
    best, *rest = contest.ranking
    if contest is not contests[0] or not best.mean:
        opening.append(_nothing_solved(contests[0]))
    if not best.mean:
        return Answer([*opening, *_search(subject, best)][:MOST_SENTENCES])

    baseline = contest.baseline_of(best)
    main = contest.between(best, baseline) if baseline and baseline.scores else None
    second = contest.between(best, rest[0]) if rest and rest[0] is not baseline else None
    compared = [each for each in (main, second) if each]
    tied = sum(group.mean == best.mean for group in rest)
    it = _name(best) if tied else "it"
    opening.append(_who(contest, compared))
    if baseline and not main:
        opening.append(f"The baseline, {_name(baseline)}, has no result yet.")
    elif lead := next((each for each in compared if each.lead), None):
        opening.append(_lead(lead, contest, it))
    searched = list(_search(subject, best))
    extras = [
        *searched[:1],
        *_reach(subject, best, baseline, it),
        *_steps(subject, best, it),
        *searched[1:],
    ]
    if second and second.lead and main and main.lead and second.is_settled:
        extras.append(_lead(second, contest, it))
    extras += overthinking.sentences(contest.groups)

    undecided = next((each for each in compared if not each.is_settled), None)
    if undecided is None:
        return Answer([*opening, *extras][:MOST_SENTENCES])
    both = listing([_name(undecided.other), _name(best)]) if tied > 1 else "both"
    advice, command = way_to_settle(undecided, subject, both)
    if undecided is second and second.lead and (main.lead if main else baseline):
        advice = f"Its lead over {_name(second.other)} is not settled: {advice}"
    closing = advice[0].upper() + advice[1:] + (":" if command else ".")
    return Answer([*[*opening, *extras][: MOST_SENTENCES - 1], closing], command)


def _nothing_solved(contest: Contest) -> str:
    groups, name = contest.ranking, contest.ranking[0].evaluation.name
    said = (
        f"Nothing is solved on {name}" if any(g.measured for g in groups) else "Every run diverged"
    )
    return f"{said}{', so far' * any(group.unfinished for group in contest.groups)}."


def _who(contest: Contest, compared: list[Comparison]) -> str:
    best, *rest = contest.ranking
    where, unfinished = f"on {best.evaluation.name}", any(g.unfinished for g in contest.groups)
    tied = [_name(group) for group in reversed(contest.ranking) if group.mean == best.mean]
    score = (
        f"{with_spread(best.mean, best.sd)} over {counted(len(best.scores), 'seed')}{_lost(best)}"
    )
    if len(tied) > 1:
        said = f"{listing(tied)} tie for the best {where}, at {percent(best.mean)}"
    elif rest:
        wins = not unfinished and all(each.is_settled for each in compared)
        said = f"{_name(best)} {'wins' if wins else 'leads'} {where}, with {score}"
    else:
        alone = len(contest.groups) == 1 and _name(best) == DEFAULT_ARM
        said = f"{'The net' if alone else _name(best)} scores {score} {where}"
    return f"{said}{', so far' * unfinished}."


def _lead(comparison: Comparison, contest: Contest, it: str) -> str:
    best, other, gap = comparison.group, comparison.other, points(comparison.lead).lstrip("+")
    who = _opening(it)
    role = "the baseline" if contest.baseline_of(best) is other else "the runner-up"
    rival = (
        role
        if _name(other) == DEFAULT_ARM == role[4:]
        else f"{role}, {_name(other)}{_lost(other)},"
    )
    if comparison.p_adjusted is None:
        return f"{who} is {gap} points ahead of {rival} but one seed cannot settle that."
    chance = f"(p = {p_text(comparison.p_adjusted)})".replace("= <", "<")
    if comparison.is_settled:
        return f"{who} beats {rival} by {gap} points, and that is settled {chance}."
    return f"{who} is {gap} points ahead of {rival} but that is not settled {chance}."


def _reach(subject: Subject, best: Group, baseline: Group | None, it: str) -> Iterator[str]:
    """How far beyond its training the best cell goes, beside its baseline."""
    line = sizes.line_through(subject, best)
    if len(line) < 2:
        if sizes.size_of(best) > best.cell.settings.train_sizes[-1]:
            yield f"{_opening(it)} was trained on {trained_on(best.cell)}."
        return
    mark, reached = f"{SOLVED:.0%} or more", sizes.reach(line)
    if reached is None:
        first = f"{percent(line[0].mean)} on {line[0].evaluation.name}"
        said = f"goes from {first} to {percent(line[-1].mean)} on {line[-1].evaluation.name}"
    else:
        said = f"keeps {mark} up to {reached.evaluation.name}"
        if baseline and len(other := sizes.line_through(subject, baseline)) > 1:
            limit = sizes.reach(other)
            if limit is None:
                said += f", while the baseline falls short even on {other[0].evaluation.name}"
            elif sizes.size_of(limit) < sizes.size_of(reached):
                said += f", and the baseline only up to {limit.evaluation.name}"
    yield f"Trained on {trained_on(best.cell)}, {it} {said}."


def _steps(subject: Subject, best: Group, it: str) -> Iterator[str]:
    """Whether a net that stops by itself thinks longer on a larger input."""
    line = [g for g in sizes.line_through(subject, best) if g.measured and g.measured[0].steps]
    if len(line) > 1:
        ends = ((g.statistics["steps"], g.evaluation.name) for g in (line[0], line[-1]))
        (few, small), (many, large) = ends
        yield f"{_opening(it)} takes {few:.1f} steps on {small}, and {many:.1f} on {large}."


def _search(subject: Subject, best: Group) -> Iterator[str]:
    if not (sample := best.cell.sample) or not sample.score:
        return
    from dtsweep.report.importance import importances  # Optuna loads slowly.

    results = subject.results_of(best)
    found = importances(results.studies[best.cell.place], results.sweep)
    chose = f"The search chose {assignments(best.cell.values(sample.parameters)) or 'nothing'}"
    mattered = f", and {max(found, key=found.__getitem__)} mattered most" if len(found) > 1 else ""
    yield f"{chose}{mattered}."
    hope = f"It scored {sample.score.text} on the objective, which is optimistic"
    if best.cell.stage == "confirm" and (again := objective_of(best.cell, results.store)):
        hope += f", and {again.text} on {counted(len(best.cell.runs), 'fresh seed')}"
    yield f"{hope}."


def _name(group: Group) -> str:
    """A search's winner goes by its study, because a sentence of its own gives its settings."""
    if not (sample := group.cell.sample):
        return group.label
    place = f"Sample #{sample.number}" if group.cell.place == DEFAULT_ARM else group.cell.place
    return qualified(group.sweep, place)


def _opening(it: str) -> str:
    """A cell's name keeps its case at the start of a sentence."""
    return "It" if it == "it" else it


def _lost(group: Group) -> str:
    diverged = group.count("diverged")
    return f" ({diverged} of {len(group.scores)} diverged)" if diverged else ""
