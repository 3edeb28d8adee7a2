"""Loading a table of one sweep or of all sweeps, and filtering its rows by `--where`."""

import math
from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from dtsweep.analysis.results import Results
from dtsweep.spec.values import number
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import show


def select_rows(store: Store, sweep: str | None, table: str, where: Sequence[str]) -> pd.DataFrame:
    """Join a table of every sweep, or of one, and keep the rows that match each NAME=VALUE."""
    filters: dict[str, list[str]] = defaultdict(list)
    for condition in where:
        name, equals, value = condition.partition("=")
        if not equals:
            raise UserError(f"--where {name}: write NAME=VALUE, as in `--where width=32`.")
        filters[name.strip()].append(value.strip())
    sweep_names = [sweep] if sweep else store.sweep_names()
    if not sweep_names:
        raise UserError(f"There are no sweeps in {store.root}.")
    frames, known = [], set[str]()
    for sweep_name in sweep_names:
        results = Results(store.sweep(sweep_name), store)
        frame: pd.DataFrame = getattr(results, table)()
        if not sweep:
            frame.insert(0, "sweep", sweep_name)
        if filters:
            runs = results.runs()
            known |= {*frame, *runs}
            for name, values in filters.items():
                frame = _filter(frame, runs, name, values)
        frames.append(frame)
    for name in filters.keys() - known:
        raise UserError(f'--where: "{name}" is not a column or a setting. {suggest(name, known)}')
    frames = [frame for frame in frames if len(frame)] or frames[:1]
    if len(frames) == 1:
        return frames[0]
    return pd.concat([frame.astype(object) for frame in frames], ignore_index=True)


def _filter(table: pd.DataFrame, runs: pd.DataFrame, name: str, values: list[str]) -> pd.DataFrame:
    """Filter by a column of the table, or else by a column of `runs`, which has every setting."""
    if name in table:
        return _rows_with(table, name, values)
    if name not in runs or not {"run_ids", "run_id", "cell"} & {*table}:  # An effect has no runs.
        return table[:0]
    runs = _rows_with(runs, name, values)
    if "run_ids" in table:
        return table[table.run_ids.map(lambda ids: ids.partition(" ")[0]).isin(runs.run_id)]
    key = "run_id" if "run_id" in table else "cell"
    return table[table[key].isin(runs[key])]


def _rows_with(frame: pd.DataFrame, name: str, values: list[str]) -> pd.DataFrame:
    allowed = set(map(_normalised, values))
    return frame.loc[[_normalised(value) in allowed for value in frame[name].tolist()]]


def _normalised(value: object) -> object:
    """Read a value as a spec does, so that 1e-3 equals 0.001, and None equals null."""
    missing = value is pd.NA or (isinstance(value, float) and math.isnan(value))
    text = "null" if missing else show(value).lower().replace(", ", ",")
    try:
        return number(float)(text)
    except ValueError:
        return "null" if text in ("", "none") else text
