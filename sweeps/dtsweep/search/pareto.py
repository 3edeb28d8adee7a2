"""The samples of a search with a cost that are worth keeping."""

from collections.abc import Sequence

from dtsweep.store.records import Candidate


def pareto_front(samples: Sequence[Candidate]) -> list[Candidate]:
    """A study's complete samples that no other beats on objective and cost, cheapest first."""
    scored = [
        (score, cell)
        for cell in samples
        if cell.sample.state == "complete" and (score := cell.sample.score)
    ]
    front = [(s, cell) for s, cell in scored if not any(o.beats_on_both(s) for o, _ in scored)]
    return [cell for _, cell in sorted(front, key=lambda pair: pair[0].cost or 0)]
