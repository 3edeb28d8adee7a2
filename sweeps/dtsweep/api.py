"""dtsweep for scripts and notebooks. `results` is the store, as for `--results`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from dtsweep.errors import UserError, suggest
from dtsweep.folders import is_plain_name
from dtsweep.store import Store
from dtsweep.table_names import TableName
from dtsweep.tables import Results

if TYPE_CHECKING:
    import pandas as pd

    from dtcore.networks import Network

__all__ = ["UserError", "load_network", "load_table"]


def load_table(sweep: str, table: str, *, results: str | Path | None = None) -> pd.DataFrame:
    """What `dtsweep export SWEEP --table TABLE` prints."""
    if table not in list(TableName):
        raise UserError(f'There is no table "{table}". {suggest(table, TableName)}')
    store = _store(results)
    frame: pd.DataFrame = getattr(Results(store.sweep(sweep), store), table)()
    return frame


def load_network(
    run_id: str, *, weights: Literal["best", "last"] = "best", results: str | Path | None = None
) -> Network:
    """A trained net, on the CPU and ready to evaluate."""
    from dtcore.checkpoint import Checkpoint

    store = _store(results)
    file = store.run(run_id).checkpoint
    if not is_plain_name(run_id) or not file.exists():
        raise UserError(f'There are no weights of a run "{run_id}" in {store.root}.')
    checkpoint = Checkpoint.load(file)
    if checkpoint.imported and weights == "last":
        raise UserError(f"{run_id} was imported, and has only its best weights.")
    return checkpoint.network(weights).eval()


def _store(results: str | Path | None) -> Store:
    return Store(Path(results or os.environ.get("DTSWEEP_RESULTS") or "results").expanduser())
