"""Tables as CSV and LaTeX, in which users' text stays text."""

from collections.abc import Collection
from typing import Any

import pandas as pd

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " "}  # After \\, both would be its arguments.
)


def as_csv(table: pd.DataFrame) -> str:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_no_formula)
    return safe.to_csv(index=False, lineterminator="\n")


def as_latex(table: pd.DataFrame, right_aligned: Collection[str] = ()) -> str:
    """A tabular that needs the booktabs package."""
    numeric = [*table.select_dtypes("number").columns, *right_aligned]
    alignment = "".join("r" if name in numeric else "l" for name in table.columns)
    header, *body = (
        " & ".join(map(_latex_cell, row)) + r" \\"
        for row in (tuple(table.columns), *table.itertuples(index=False, name=None))
    )
    rules = [r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
    return "\n".join([rf"\begin{{tabular}}{{{alignment}}}", *rules, r"\end{tabular}", ""])


def _no_formula(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky else value


def _latex_cell(value: Any) -> str:
    if pd.isna(value):
        return ""
    return f"{value:.4g}" if isinstance(value, float) else str(value).translate(_LATEX)
