"""Tables as CSV, in which users' text stays text, and choosing a table's columns."""

from typing import Any

import pandas as pd

from dtsweep.text.errors import UserError, suggest


def as_csv(table: pd.DataFrame) -> str:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_no_formula)
    return safe.rename(columns=_no_formula).to_csv(index=False, lineterminator="\n")


def with_columns(table: pd.DataFrame, listed: str) -> pd.DataFrame:
    names, known = list(dict.fromkeys(filter(None, map(str.strip, listed.split(","))))), [*table]
    for name in names or [""]:
        if name not in known:
            hint = suggest(name, map(str, known))
            raise UserError(f'--columns: this table has no column "{name}". {hint}')
    return table[names]


def _no_formula(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(value, str) and value.lstrip(" \n").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky else value
