"""The report's opening: what the data says, in a few sentences, and no more than it says."""

from collections.abc import Iterator, Sequence

from dtsweep.analysis.comparisons import LEVEL, Difference, difference
from dtsweep.analysis.groups import Group
from dtsweep.analysis.tables import Results
from dtsweep.report.subject import Subject
from dtsweep.store.records import Cell
from dtsweep.words import assignments, counted, listing, percent, points

OVERTHINKING = 0.1
"""How far the mean of the seeds' peaks must lie above their final mean."""


def answer(subject: Subject) -> list[str]:
    sentences = [_search(each, cell) for each in subject.sweeps for cell in each.winners]
    panels = {name: [g for g in own if g.measured] for name, own in subject.panels.items()}
    if not (headline := next(filter(None, map(subject.contenders, panels.values())), None)):
        return sentences
    return [*sentences, *_ranking(subject, headline), *_overthinking(panels)]


def overthinks(group: Group) -> bool:
    return bool(group.statistics["peak"] - group.final >= OVERTHINKING)


def _search(results: Results, cell: Cell) -> str:
    assert cell.sample is not None
    assert cell.sample.score is not None
    drawn, hope = assignments(cell.values(cell.sample.parameters)), cell.sample.score.accuracy
    found = f"The search chose {cell.label}: {drawn}. It scored {percent(hope)} on the objective"
    if cell.stage != "confirm":
        return f"{found}, which is optimistic."
    again = next(group for group in results.groups if group.cell is cell)
    seeds = counted(len(again.finals), "fresh seed")
    return f"{found}, which is optimistic, and {percent(again.final)} on {seeds}."


def _ranking(subject: Subject, groups: Sequence[Group]) -> Iterator[str]:
    best, *rest = sorted(groups, key=lambda group: -group.final)
    where = f"on {best.evaluation.name}"
    tied = [best.label, *(group.label for group in rest if group.final == best.final)]
    baselines = subject.baselines(groups)
    baseline = baselines.of(best)
    rivals = list({id(each): each for each in (baseline, *rest[:1]) if each}.values())
    if not rest:
        yield f"{best.label} ends at {_score(best)} {where}."
    elif best.final == 0:
        yield f"No arm solves anything {where} at its last iteration."
    elif any(len(group.finals) == 1 for group in (best, *rivals)):
        scores = listing([f"{each.label} at {percent(each.final)}" for each in (best, *rivals)])
        yield f"One seed cannot name a winner. The runs {where} end with {scores}."
    else:
        behind = [(each, difference(best, each)) for each in rivals if each.final < best.final]
        if len(tied) > 1:
            yield f"{listing(tied)} tie for the best, at {percent(best.final)} {where}."
        else:
            verb = "extrapolates" if _is_harder(best) else "scores"
            hedge = "" if all(found.is_clear for _, found in behind) else " on these seeds"
            yield f"{best.label} {verb} best{hedge}: it ends at {_score(best)} {where}."
        for rival, found in behind:
            is_baseline = rival is baseline or baselines.of(rival) is None
            role = "the baseline" if is_baseline else "the runner-up"
            yield _against(f"{role}, {rival.label}", found)


def _against(rival: str, found: Difference) -> str:
    gap = f"Against {rival}, that is {points(found.mean)} points"
    gap += f" (95% interval {points(found.low)} to {points(found.high)})"
    if found.pairs:
        gap += f", and ahead on {found.ahead} of {counted(found.pairs, 'shared seed')}"
    if found.is_clear:
        return f"{gap}. The seeds tell them apart."
    if found.sign_test < 1 - LEVEL:
        return f"{gap}. So many are unlikely by chance, but the size of the gap is not settled."
    return f"{gap}. The seeds cannot tell them apart."


def _overthinking(panels: dict[str, list[Group]]) -> Iterator[str]:
    """Each arm is named once, on the first evaluation where it does."""
    named: set[str] = set()
    for name, groups in panels.items():
        if falling := [group for group in groups if group.label not in named and overthinks(group)]:
            named.update(group.label for group in falling)
            worst = max(falling, key=lambda group: group.statistics["peak"] - group.final)
            who = listing([group.label for group in falling])
            who += " overthinks: it" if len(falling) == 1 else f" overthink: {worst.label}"
            peak, at = percent(worst.statistics["peak"]), worst.statistics["peak_iteration"]
            fall = f"peaks at {peak} near iteration {at}, and falls to {percent(worst.final)}"
            yield f"On {name}, {who} {fall}."
    iterating = [g for each in panels.values() for g in each if len(g.iterations) > 1 and g.final]
    if iterating and not named:
        yield f"No arm overthinks: each ends within {100 * OVERTHINKING:.0f} points of its peak."


def _score(group: Group) -> str:
    if len(group.finals) == 1:
        return f"{percent(group.final)} (one run)"
    low, high = (percent(group.statistics[f"final_{end}"]) for end in ("low", "high"))
    return f"{percent(group.final)} (95% interval {low} to {high}, {len(group.finals)} runs)"


def _is_harder(group: Group) -> bool:
    data = group.evaluation.selection.data
    return (data if isinstance(data, int) else data[1]) > group.cell.settings.train_data
