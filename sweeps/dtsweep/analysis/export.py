"""Exporting a table: choosing its columns, and writing CSV that is safe in a spreadsheet."""

from typing import Any

import pandas as pd

from dtsweep.text.errors import UserError, suggest


def as_csv(table: pd.DataFrame) -> str:
    safe = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(_escape_formula)
    return safe.rename(columns=_escape_formula).to_csv(index=False, lineterminator="\n")


def select_columns(table: pd.DataFrame, comma_separated: str) -> pd.DataFrame:
    names = list(dict.fromkeys(filter(None, map(str.strip, comma_separated.split(",")))))
    for name in names or [""]:
        if name not in table:
            hint = suggest(name, map(str, table))
            raise UserError(f'--columns: this table has no column "{name}". {hint}')
    return table[names]


def _escape_formula(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    risky = isinstance(value, str) and value.lstrip(" \n").startswith(tuple("=+-@\t\r"))
    return f"'{value}" if risky else value
