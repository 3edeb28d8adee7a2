"""dtsweep for scripts and notebooks. `results`, `reports` and `data` are as the flags."""

from __future__ import annotations

import json
import logging
import os
import signal
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from dtcore.plugins.classes import all_sources
from dtcore.plugins.sources import fingerprint
from dtsweep.analysis.table_names import TableName
from dtsweep.analysis.tables import Results
from dtsweep.errors import UserError, suggest
from dtsweep.launch.stopping import Interrupted, Stop
from dtsweep.store.folders import Folders
from dtsweep.store.status import is_finished
from dtsweep.store.store import Store
from dtsweep.words import is_plain_name

if TYPE_CHECKING:
    import pandas as pd

    from dtcore.networks import Network

__all__ = ["SweepResult", "UserError", "load_network", "load_table", "run_sweep"]

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class SweepResult:
    name: str
    results: Path
    report: Path
    finished: bool
    """False where a trial failed, or `only` or `max_hours` left some out."""
    failures: Mapping[str, str]
    """Errors, by the trial's label."""

    def table(self, table: str) -> pd.DataFrame:
        return load_table(self.name, table, results=self.results)


def run_sweep(
    spec: str | Path,
    changes: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    only: Sequence[str] = (),
    address: str | None = None,
    max_hours: float | None = None,
    results: str | Path | None = None,
    reports: str | Path | None = None,
    data: str | Path | None = None,
) -> SweepResult:
    """What `dtsweep run SPEC` does, with each of `changes` as a `--set`."""
    from dtsweep.launch.driver import launch
    from dtsweep.plan import plan_for
    from dtsweep.report.page import write_report

    if threading.current_thread() is not threading.main_thread():
        raise UserError("run_sweep needs the main thread, which alone hears Ctrl-C.")
    folders = Folders.at(
        _folder("results", results), _folder("reports", reports), _folder("data", data)
    )
    sets = [f"{key}={_as_yaml(value)}" for key, value in (changes or {}).items()]
    stop, arms = Stop(max_hours), [only] if isinstance(only, str) else only
    try:
        with stop.listening():
            plan = plan_for(str(spec), sets, name, arms, folders)
            outcome = launch(plan, folders, address, stop)
    except Interrupted:
        interrupted = stop.signal == signal.SIGINT
        raise (KeyboardInterrupt if interrupted else SystemExit(128 + signal.SIGTERM)) from None
    store = Store(folders.results)
    gathered = Results(store.sweep(plan.sweep.name), store)
    return SweepResult(
        name=plan.sweep.name,
        results=folders.results,
        report=write_report([gathered], folders.reports),
        finished=is_finished(gathered.sweep, gathered.trials),
        failures=outcome.failures,
    )


def load_table(sweep: str, table: str, *, results: str | Path | None = None) -> pd.DataFrame:
    """What `dtsweep export SWEEP --table TABLE` prints."""
    if table not in list(TableName):
        raise UserError(f'There is no table "{table}". {suggest(table, TableName)}')
    store = Store(_folder("results", results))
    frame: pd.DataFrame = getattr(Results(store.sweep(sweep), store), table)()
    return frame


def load_network(
    run_id: str, *, weights: Literal["best", "last"] = "best", results: str | Path | None = None
) -> Network:
    """A trained net, on the CPU and ready to evaluate."""
    from dtcore.checkpoint import Checkpoint

    store = Store(_folder("results", results))
    file = store.run(run_id).checkpoint
    if not is_plain_name(run_id) or not file.exists():
        raise UserError(f'There are no weights of a run "{run_id}" in {store.root}.')
    checkpoint = Checkpoint.load(file)
    if checkpoint.imported and weights == "last":
        raise UserError(f"{run_id} was imported, and has only its best weights.")
    settings = checkpoint.settings
    if fingerprint(all_sources(settings.classes)) != settings.code:
        log.warning("%s was trained with the code in %s.", run_id, store.code_folder(settings.code))
    return checkpoint.network(weights).eval()


def _folder(name: str, given: str | Path | None) -> Path:
    return Path(given or os.environ.get(f"DTSWEEP_{name.upper()}") or name).expanduser()


def _as_yaml(value: Any) -> str:
    """A value as `--set` takes it. It may hold numpy's numbers and arrays."""
    return json.dumps(value, ensure_ascii=False, default=lambda each: each.tolist())
