"""The table `results` as LaTeX, in one piece that fits a column or a page."""

import math
from collections.abc import Mapping, Sequence

from dtsweep.analysis import latex
from dtsweep.analysis.results_table import Result, ResultsTable

MOST_LINES = 48
"""That many lines of 8-point type leave room on a page for a caption."""
NAMES_SHARE = 0.4
"""How much of the width the first column may take before its names are wrapped."""
SMALLEST_WITH_SPREADS = 0.8
"""Rather than shrink its type further than this, a table leaves out the standard deviations."""

Grid = list[list[Result]]
"""The headings, and then the rows, each after its name."""


def results_as_latex(
    table: ResultsTable, ranking: Sequence[str], labels: Mapping[str, str], inches: float
) -> str:
    """Rows that do not fit on a page are left out from the end of `ranking`, and are counted."""
    room = latex.CHARACTERS_AN_INCH * inches
    lines, shown = 3, []
    for label in (label for label in dict.fromkeys([*ranking, *table.rows]) if label in table.rows):
        lines += math.ceil(len(label) / (NAMES_SHARE * room - 2))
        if lines <= MOST_LINES:
            shown.append(label)
    grid, widths = _layout(table.only(shown), room)
    layout = "".join(latex.column(width, numeric=n > 0) for n, width in enumerate(widths))
    rows = [[_entry(result, labels) for result in row] for row in grid]
    total = _total(widths)
    if left_out := len(table.rows) - len(shown):
        note = f"These are {len(shown)} of {len(shown) + left_out:,} cells."
        rows.append([rf"\multicolumn{{{len(widths)}}}{{@{{}}l}}{{{note}}}"])
    body = latex.environment("tabular", f"@{{}}{layout}@{{}}", rows).rstrip() + "%\n"
    if total > room:
        body = rf"\resizebox{{{latex.length(room)}}}{{!}}{{{body}}}"
    return f"% {table.caption}\n{latex.in_small_type(body)}"


def _layout(table: ResultsTable, room: float) -> tuple[Grid, list[float]]:
    """Choose the first that is narrow enough: as it is, turned, and the two without spreads."""
    grid = [list(map(Result, ["%", *table.tests]))]
    for label, results in table.rows.items():
        grid.append([Result(label), *(r._replace(text=r.text.replace("%", "")) for r in results)])
    grid[0][0] = Result("Accuracy (%)")
    means = [grid[0], *([row[0], *map(_without_spread, row[1:])] for row in grid[1:])]
    options = []
    for upright in (grid, means):
        turned = [list(column) for column in zip(*upright, strict=True)]
        for option in (upright, turned) if len(turned) <= MOST_LINES / 2 else (upright,):
            options.append((option, _widths(option, room)))
    fitting = (option for option in options if SMALLEST_WITH_SPREADS * _total(option[1]) <= room)
    return next(fitting, None) or min(options, key=lambda option: _total(option[1]))


def _widths(grid: Grid, room: float) -> list[float]:
    """In characters. A heading is wrapped to its column's numbers, or else to its longest word."""
    names, *columns = zip(*grid, strict=True)
    widths = [min(NAMES_SHARE * room, 2 + max(len(name.text) for name in names))]
    for heading, *results in columns:
        word = min(latex.NARROWEST_TEXT, 2 + max(map(len, heading.text.split() or [""])))
        numbers = (len(result.text) * (1.1 if result.is_bold else 1) for result in results)
        widths.append(max(word, *numbers))
    return widths


def _total(widths: Sequence[float]) -> float:
    return sum(widths) + latex.GAP * (len(widths) - 1)


def _without_spread(result: Result) -> Result:
    mean, _, rest = result.text.partition(" \u00b1 ")
    return result._replace(text=mean + rest.lstrip("0123456789."))


def _entry(result: Result, labels: Mapping[str, str]) -> str:
    text = latex.breakable_text(result.text, labels)
    return rf"\textbf{{{text}}}" if result.is_bold else text
