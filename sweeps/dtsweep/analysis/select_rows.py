"""One table of a sweep or of all sweeps, with only the rows that are asked for."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from dtsweep.analysis.tables import Results
from dtsweep.spec.values import number
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError, suggest
from dtsweep.text.words import show


def gathered(store: Store, sweep: str | None, table: str, where: Sequence[str]) -> pd.DataFrame:
    """A name in `where` is a column of the table, or else of `runs`, which has every setting."""
    wanted: dict[str, list[str]] = defaultdict(list)
    for name, equals, value in (each.partition("=") for each in where):
        if not equals:
            raise UserError(f"--where {name}: write NAME=VALUE, as in `--where width=32`.")
        wanted[name.strip()].append(value.strip())
    if not (names := [sweep] if sweep else store.sweep_names()):
        raise UserError(f"There are no sweeps in {store.root}.")
    frames, known = [], set[str]()
    for name in names:
        results = Results(store.sweep(name), store)
        frame: pd.DataFrame = getattr(results, table)()
        if not sweep:
            frame.insert(0, "sweep", name)
        if wanted:
            known |= {*frame, *(runs := results.runs())}
            frame = _narrowed(frame, runs, wanted)
        frames.append(frame)
    for name in wanted.keys() - known:
        raise UserError(f'--where: "{name}" is no column or setting. {suggest(name, known)}')
    if len(with_rows := [frame for frame in frames if len(frame)] or frames[:1]) == 1:
        return with_rows[0]
    return pd.concat([frame.astype(object) for frame in with_rows], ignore_index=True)


def _narrowed(
    frame: pd.DataFrame, runs: pd.DataFrame, wanted: Mapping[str, list[str]]
) -> pd.DataFrame:
    for name, values in wanted.items():
        if name in frame:
            frame = _having(frame, name, values)
        elif name not in runs:
            frame = frame[:0]
        elif "run_ids" in frame:
            first = frame.run_ids.map(lambda ids: ids.partition(" ")[0])
            frame = frame[first.isin(_having(runs, name, values).run_id)]
        else:
            key = "run_id" if "run_id" in frame else "cell"
            frame = frame[frame[key].isin(_having(runs, name, values)[key])]
    return frame


def _having(frame: pd.DataFrame, name: str, values: list[str]) -> pd.DataFrame:
    """Values are read as a spec's are, so 1e-3 is 0.001, and None is null."""

    def plain(value: object) -> object:
        missing = value is pd.NA or (isinstance(value, float) and math.isnan(value))
        text = "null" if missing else show(value).lower().replace(", ", ",")
        try:
            return number(float)(text)
        except ValueError:
            return "null" if text in ("", "none") else text

    wanted = set(map(plain, values))
    return frame.loc[[plain(value) in wanted for value in frame[name].tolist()]]
