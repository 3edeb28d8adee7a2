"""Sentences on how far the best cell goes beyond the sizes that it was trained or chosen on."""

from collections.abc import Iterator, Sequence

from dtsweep.analysis.groups import Group
from dtsweep.report.figures import sizes
from dtsweep.report.opening.overthinking import overthinks
from dtsweep.report.opening.phrases import capitalised, score_on_test, within
from dtsweep.report.problems import describe_training
from dtsweep.report.report_data import ReportData
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import percent


def how_far(report: ReportData, best: Group, baseline: Group | None, it: str) -> Iterator[str]:
    """Say up to which size the best cell solves its tests. `it` is how to refer to the cell."""
    by_size = sizes.results_by_size(report, best)
    trained = describe_training(best, report)
    if len(by_size) < 2:
        if best.size > best.cell.settings.train_sizes[-1]:
            yield f"{capitalised(it)} was trained on {trained}."
        return
    if (largest := sizes.largest_solved(by_size)) is None:
        text = f"goes from {score_on_test(by_size[0])} to {score_on_test(by_size[-1])}"
    else:
        solved = [group for group in by_size if group.size <= largest.size]
        text = f"solves {_share_solved(solved)} {_up_to(largest, by_size)}"
        if baseline and len(baseline_by_size := sizes.results_by_size(report, baseline)) > 1:
            text += _baseline_clause(baseline_by_size, largest.size)
    yield f"Trained on {trained}, {it} {text}."


def steps(report: ReportData, best: Group, it: str) -> Iterator[str]:
    """Show whether a net that halts by itself thinks longer on a larger input."""
    by_size = [g for g in sizes.results_by_size(report, best) if g.measured and g.measured[0].steps]
    if len(by_size) > 1:
        small, large = by_size[0], by_size[-1]
        yield (
            f"{capitalised(it)} takes {small.steps:.1f} steps on {small.evaluation.name}, "
            f"and {large.steps:.1f} on {large.evaluation.name}."
        )


def _share_solved(solved: Sequence[Group]) -> str:
    """Give the number of examples too, because they may be too few to generalise from."""
    share = "all" if all(group.mean == 1 for group in solved) else f"{SOLVED:.0%} or more of"
    least, most = min(g.examples for g in solved), max(g.examples for g in solved)
    if most == 1:
        return "the one example of each size"
    count = f"{least:,}" if least == most else f"{least:,} to {most:,}"
    return f"{share} {count if least else 'the'} examples of each size"


def _baseline_clause(by_size: Sequence[Group], size_to_match: float) -> str:
    """Say where the baseline stops, unless it goes as far as the best cell."""
    if largest := sizes.largest_solved(by_size):
        falls_short = largest.size < size_to_match
        return f", and the baseline only {_up_to(largest, by_size)}" if falls_short else ""
    first = by_size[0]
    learned = first.train_size_accuracy
    if learned is not None and learned < SOLVED:
        return f", while the baseline has only {percent(learned)} on its training size"
    where = f"{first.evaluation.name}{within(first.cut_at)}"
    if overthinks(first):
        fall = f"from {percent(first.peak)} to {percent(first.mean)}"
        return f", while the baseline overthinks even on {where}, {fall}"
    verb = "falls short" if learned is None else "learns but falls short"
    return f", while the baseline {verb} even on {where}"


def _up_to(largest: Group, by_size: Sequence[Group]) -> str:
    """Name the largest size solved. If it or the next size was cut short, say at what length."""
    deciding = [group for group in by_size if group.size >= largest.size][:2]
    cut_at = max((group.cut_at for group in deciding if group.cut_at), default=None)
    return f"up to {largest.evaluation.name}{within(cut_at)}"
