"""dtsweep for scripts and notebooks. Arguments mean the same as the flags of their names."""

from __future__ import annotations

import itertools
import json
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from dtcore.config import Settings
from dtcore.config.settings import GENERATED
from dtsweep.analysis.results import Results
from dtsweep.analysis.table_names import TableName
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.spec.document import MAX_BYTES, parse
from dtsweep.store.folders import Folders, local_folder
from dtsweep.store.run_records import Weights
from dtsweep.store.status import is_finished
from dtsweep.store.store import Store
from dtsweep.store.sweep_records import Sweep
from dtsweep.text.errors import UserError, explain_os_error, is_wrong_path, suggest

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from dtcore.evaluate.traces import Trace
    from dtcore.networks import Network

__all__ = ["SweepResult", "UserError", "figure", "load_network", "load_table", "run_sweep", "trace"]


@dataclass(frozen=True, kw_only=True)
class SweepResult:
    name: str
    results: Path
    report: Path
    finished: bool
    """This is False if a trial failed, or if `only` or `max_hours` left some out."""
    failures: Mapping[str, str]
    """Error messages, by the trial's label."""
    _sweep: Sweep = field(repr=False, compare=False)
    """The sweep as it was, because a later call may store another under the same name."""

    def table(self, table: str) -> pd.DataFrame:
        with _as_user_errors():
            return _table(self._sweep, table, Store(self.results))


def run_sweep(
    spec: str | Path,
    changes: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    only: Sequence[str] = (),
    address: str | None = None,
    parallel: int | None = None,
    max_hours: float | None = None,
    results: str | Path | None = None,
    reports: str | Path | None = None,
    data: str | Path | None = None,
) -> SweepResult:
    """Do what `dtsweep run SPEC` does, with each item of `changes` as a `--set`."""
    from dtsweep.launch.driver import Placement, launched
    from dtsweep.plan.stages import stages
    from dtsweep.report.page import write_report

    if threading.current_thread() is not threading.main_thread():
        raise UserError("run_sweep needs the main thread, because only that receives Ctrl-C.")
    stop = Stop(max_hours)
    arms = [only] if isinstance(only, str) else only
    try:
        with _as_user_errors(), stop.listening():
            folders = Folders(
                _folder("results", results), _folder("reports", reports), _folder("data", data)
            )
            sets = [f"{key}={_as_yaml(key, value)}" for key, value in (changes or {}).items()]
            store = Store(folders.results)
            for plan in stages(str(spec), sets, name, arms, folders):
                with launched(plan, folders, Placement(address, parallel), stop) as outcome:
                    ran = Results(store.sweep(plan.sweep.name), store)
                    report = write_report([ran], folders.reports)
                if outcome.failures or stop:
                    break
    except Interrupted:
        interrupted = stop.signal == signal.SIGINT
        raise (KeyboardInterrupt if interrupted else SystemExit(128 + signal.SIGTERM)) from None
    return SweepResult(
        name=plan.sweep.name,
        results=folders.results,
        report=report,
        finished=is_finished(ran.sweep, ran.trials),
        failures=outcome.failures,
        _sweep=ran.sweep,
    )


def load_table(sweep: str, table: str, *, results: str | Path | None = None) -> pd.DataFrame:
    """Return the table that `dtsweep export SWEEP --table TABLE` prints."""
    with _as_user_errors():
        store = Store(_folder("results", results))
        return _table(store.sweep(sweep), table, store)


def figure(
    sweep: str,
    name: str,
    cells: Sequence[str] | None = None,
    ax: Axes | Sequence[Axes] | None = None,
    *,
    results: str | Path | None = None,
) -> Figure:
    """Draw the figure whose files in `reports/SWEEP_files/` have this name, to restyle it."""
    from dtsweep.report.one_figure import one_figure

    with _as_user_errors():
        store = Store(_folder("results", results))
        chosen = [cells] if isinstance(cells, str) else cells
        return one_figure(Results(store.sweep(sweep), store), name, chosen, ax)


def load_network(
    run_id: str, *, weights: Weights = "best", results: str | Path | None = None
) -> Network:
    """Return a trained net, on the CPU and ready to evaluate, built by the code that trained it."""
    with _stored_net(run_id, weights, results) as (network, _):
        return network


def trace(
    run_id: str,
    *,
    data: int | Sequence[int] | None = None,
    iterations: int | None = None,
    examples: int = 8,
    weights: Weights = "best",
    results: str | Path | None = None,
    data_folder: str | Path | None = None,
) -> Trace:
    """Return a run's states and logits at every iteration, on the first test examples of `data`."""
    from dtcore.build import size_refusal
    from dtcore.evaluate import traces
    from dtsweep.cells.build import resolve_test
    from dtsweep.spec.field_types import Several
    from dtsweep.spec.schema import EvaluationSpec
    from dtsweep.store.catalog import Catalog

    arguments = {"data": data, "iterations": iterations, "examples": examples}
    written = {k: parse(_as_yaml(k, v).encode(), k).content for k, v in arguments.items()}
    try:
        entry = EvaluationSpec.model_validate(written)
    except ValidationError as error:
        first = error.errors()[0]
        raise UserError(f"{first['loc'][0]} {first['ctx']['error']}") from None
    if isinstance(entry.data, Several) or not isinstance(entry.iterations, int | None):
        raise UserError("A trace has one size, and one number of iterations.")
    catalog = Catalog(_folder("data", data_folder))
    with _stored_net(run_id, weights, results) as (network, settings), _as_user_errors(ValueError):
        if isinstance(entry.data, int) and (reason := size_refusal(network, settings, entry.data)):
            raise UserError(f"data is {entry.data}, but {reason}")
        test = resolve_test(entry, settings, "test", catalog)
        is_generated = test.selection.source == GENERATED
        batch = test.selection.examples() if is_generated else catalog.examples(test.selection)
        return traces.trace(network, settings, replace(batch, split="test"), test.iterations)


@contextmanager
def _stored_net(
    run_id: str, weights: Weights, results: str | Path | None
) -> Iterator[tuple[Network, Settings]]:
    from dtsweep.user_code.load_stored_net import stored_net

    with ExitStack() as stack:
        with _as_user_errors(ValueError):
            store = Store(_folder("results", results))
            network, checkpoint = stack.enter_context(stored_net(store, str(run_id), weights))
        yield network, checkpoint.settings


def _table(sweep: Sweep, table: str, store: Store) -> pd.DataFrame:
    if table not in list(TableName):
        raise UserError(f'There is no table "{table}". {suggest(str(table), TableName)}')
    frame: pd.DataFrame = getattr(Results(sweep, store), table)()
    return frame


@contextmanager
def _as_user_errors(*kinds: type[Exception]) -> Iterator[None]:
    """Turn these kinds of error, and any error about an unusable path, into `UserError`."""
    try:
        yield
    except kinds as error:
        raise UserError(str(error)) from error
    except OSError as error:
        if is_wrong_path(error):
            raise UserError(explain_os_error(error)) from error
        raise


def _folder(name: str, given: str | Path | None) -> Path:
    path = given or os.environ.get(f"DTSWEEP_{name.upper()}") or name
    return local_folder(Path(path), f"--{name}")


def _as_yaml(key: str, value: Any) -> str:
    """Write a value as `--set` takes it. It may hold ranges, paths, and numpy numbers or arrays."""

    def plain(item: Any) -> Any:
        if hasattr(item, "tolist"):
            return item.tolist()
        if isinstance(item, Mapping | os.PathLike):
            return dict(item) if isinstance(item, Mapping) else os.fspath(item)
        if isinstance(item, Iterable):
            return list(itertools.islice(item, MAX_BYTES))  # A spec that long is refused anyway.
        raise TypeError(f"it holds {item!r}")

    try:
        return json.dumps(value, ensure_ascii=False, default=plain)
    except (TypeError, ValueError) as error:
        way_out = "Use numbers, text, lists and dicts, and name a class as module:Class."
        raise UserError(f"{key} cannot be written in a spec: {error}. {way_out}") from None
