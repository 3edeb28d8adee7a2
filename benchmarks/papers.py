"""Writes the table of `docs/papers.md` from the stored sweeps: `python -m benchmarks.papers`."""

import argparse
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from benchmarks.claims import CLAIMS
from benchmarks.judging import (
    CONSISTENT,
    FAILS,
    HOLDS,
    NOT_SEEN,
    OPEN,
    Claim,
    Test,
    compared,
    together,
    verdict_on,
)
from dtsweep.analysis.comparisons import Comparison
from dtsweep.analysis.tables import Results
from dtsweep.store.status import is_finished
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError

PAGE = Path(__file__).parents[1] / "docs/papers.md"
TABLE = re.compile(r"^Of the \d+ claims.*?\|\n(?!\|)", re.DOTALL | re.MULTILINE)
SWEEPS = list(dict.fromkeys(claim.sweep for claim in CLAIMS))


def finished(name: str, store: Store) -> Results:
    results = Results(store.sweep(name), store)
    if not is_finished(results.sweep, results.trials):
        raise UserError(f"{name} has not finished. `dtsweep run {name}` goes on with it.")
    return results


def described(test: Test, found: Comparison) -> str:
    """Both means with their seeds, and then the lead's interval and the adjusted p."""
    scale = 100 if test.unit == "%" else 1
    one, other = (
        f"{side.arm} " * (test.one.arm != test.other.arm and group.sd is not None)
        + f"{scale * group.mean:.1f}{test.unit} ({len(group.scores)})"
        for side, group in zip((test.one, test.other), found.sides, strict=True)
    )
    if found.p_adjusted is None:
        return f"{one} against {other}"
    ends = (found.lead_low, found.lead_high) if test.unit == "%" else _unbounded(found)
    lead = " to ".join(f"{scale * end:z.1f}" for end in ends if end is not None)
    lead = lead or f"{scale * found.gap:z.1f}"
    return f"{one} against {other}: {lead}, p = {found.p_adjusted:.2g}"


def _unbounded(found: Comparison) -> tuple[float | None, float | None]:
    """The interval of a lead that is no share, and so may lie beyond 1."""
    half = found.half_interval
    return (found.gap - half, found.gap + half) if half else (None, None)


def judged(claim: Claim, results: Results) -> tuple[str, str]:
    """What was found, and the verdict."""
    found = [(test, compared(test, results)) for test in claim.tests]
    verdict = together(verdict_on(test.expected, each) for test, each in found)
    return "<br>".join(described(*pair) for pair in found), verdict


def table(claims: Iterable[Claim], sweeps: Mapping[str, Results], page: str) -> str:
    """A claim whose sweep is not among `sweeps` keeps the row that it has on the page."""
    cells = (line.strip("| ").split(" | ") for line in page.splitlines() if line.startswith("|"))
    findings = {tuple(row[:2]): tuple(row[2:]) for row in cells}
    rows = []
    for claim in sorted(claims, key=lambda claim: int(claim.figures.split(",")[0])):
        key = claim.figures, claim.text
        if claim.sweep in sweeps:
            findings[key] = judged(claim, sweeps[claim.sweep])
        if key not in findings:
            raise UserError(f'"{claim.text}" has no row yet. Name {claim.sweep} too.')
        rows.append((*key, *findings[key]))
    count = Counter(verdict for *_, verdict in rows)
    return (
        f"Of the {len(rows)} claims, {count[HOLDS]} hold, {count[FAILS]} do not, "
        f"and {count[OPEN]} are undecided. In the rest, every seed ended alike: "
        f"{count[CONSISTENT]} are consistent with the paper, "
        f"and {count[NOT_SEEN]} of its differences were not seen.\n\n"
        "| Figure | The paper | Ours | Verdict |\n|---|---|---|---|\n"
    ) + "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=Path("results"))
    parser.add_argument("--only", nargs="+", choices=SWEEPS, default=SWEEPS, help="sweeps to read")
    given, page = parser.parse_args(), PAGE.read_text()
    try:
        store = Store(given.results)
        sweeps = {name: finished(name, store) for name in given.only}
        written = table(CLAIMS, sweeps, page)
    except UserError as error:
        parser.error(str(error))
    PAGE.write_text(TABLE.sub(lambda _: written, page))
    print(written)


if __name__ == "__main__":
    main()
