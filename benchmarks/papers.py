"""Write the table of `docs/reproducing_papers.md` from the stored sweeps."""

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
    Side,
    Test,
    compared,
    together,
    verdict_on,
)
from dtsweep.analysis.comparisons import Comparison
from dtsweep.analysis.groups import Group
from dtsweep.analysis.results import Results
from dtsweep.store.status import is_finished
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError

PAGE = Path(__file__).parents[1] / "docs/reproducing_papers.md"
TABLE = re.compile(r"^Of the \d+ claims.*?\|\n(?!\|)", re.DOTALL | re.MULTILINE)
SWEEPS = list(dict.fromkeys(claim.sweep for claim in CLAIMS))


def finished(name: str, store: Store) -> Results:
    results = Results(store.sweep(name), store)
    if not is_finished(results.sweep, results.trials):
        raise UserError(f"{name} has not finished. `dtsweep run {name}` goes on with it.")
    return results


def described(test: Test, row: Comparison) -> str:
    """Give both means with their numbers of seeds, the lead's interval and the adjusted p."""
    scale = 100 if test.unit == "%" else 1

    def mean(side: Side, group: Group) -> str:
        text = f"{scale * group.mean:.1f}{test.unit} ({len(group.scores)})"
        needs_name = test.one.arm != test.other.arm and group.sd is not None
        return f"{side.arm} {text}" if needs_name else text

    means = f"{mean(test.one, row.sides[0])} against {mean(test.other, row.sides[1])}"
    if row.p_adjusted is None:
        return means
    ends = (row.lead_low, row.lead_high) if test.unit == "%" else _unclipped_interval(row)
    lead = " to ".join(f"{scale * end:z.1f}" for end in ends if end is not None)
    lead = lead or f"{scale * row.gap:z.1f}"
    return f"{means}: {lead}, p = {row.p_adjusted:.2g}"


def _unclipped_interval(row: Comparison) -> tuple[float | None, float | None]:
    """Return the interval of a lead that is not an accuracy, and so may exceed 1."""
    half = row.half_interval
    return (row.gap - half, row.gap + half) if half else (None, None)


def judged(claim: Claim, results: Results) -> tuple[str, str]:
    """Return the text of the findings, and the verdict."""
    rows = [(test, compared(test, results)) for test in claim.tests]
    verdict = together(verdict_on(test.expected, row) for test, row in rows)
    return "<br>".join(described(test, row) for test, row in rows), verdict


def table(claims: Iterable[Claim], sweeps: Mapping[str, Results], page: str) -> str:
    """Write the table. A claim whose sweep is not in `sweeps` keeps its row from the page."""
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
    args = parser.parse_args()
    page = PAGE.read_text()
    try:
        store = Store(args.results)
        sweeps = {name: finished(name, store) for name in args.only}
        written = table(CLAIMS, sweeps, page)
    except UserError as error:
        parser.error(str(error))
    PAGE.write_text(TABLE.sub(lambda _: written, page))
    print(written)


if __name__ == "__main__":
    main()
