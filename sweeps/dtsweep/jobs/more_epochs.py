"""Find a run with fewer epochs that a run can continue, because up to there they are the same."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.plugins.classes import all_sources
from dtsweep.jobs.messages import Job
from dtsweep.store import ids
from dtsweep.store.catalog import Catalog
from dtsweep.store.store import Store
from dtsweep.user_code.reuse import reusable_id


class ShorterRun(NamedTuple):
    epochs: int
    run_id: str


def stored_start(
    settings: Settings, fast: bool, store: Store, catalog: Catalog
) -> ShorterRun | None:
    """Find the longest finished run in the store that this run can continue."""
    return _longest_start(settings, fast, store.lengths(), set(), store, catalog)


def planned_starts(jobs: Iterable[Job], store: Store, catalog: Catalog) -> dict[str, ShorterRun]:
    """Find for each run the longest run that it can continue, in the store or among the jobs."""
    runs = {run_id: job for job in jobs if job.trains for run_id in job.runs}
    if len(store.lengths() | {job.runs[run_id].epochs for run_id, job in runs.items()}) < 2:
        return {}  # This spares most sweeps the reading of every record.
    untrained = {run_id for run_id in runs if not _is_finished(run_id, store)}
    lengths = store.lengths() | {runs[run_id].runs[run_id].epochs for run_id in untrained}
    starts = {}
    for run_id in untrained:
        settings, fast = runs[run_id].runs[run_id], runs[run_id].resources.fast
        if start := _longest_start(settings, fast, lengths, untrained, store, catalog):
            starts[run_id] = start
    return starts


def _longest_start(
    run: Settings, fast: bool, lengths: set[int], planned: set[str], store: Store, catalog: Catalog
) -> ShorterRun | None:
    """Try these lengths of the run, and return the longest that is `planned` or is stored."""
    fewer = sorted((epochs for epochs in lengths if epochs < run.epochs), reverse=True)
    if not fewer or _depends_on_epochs(run) or not (data := catalog.run_fingerprint(run)):
        return None
    for epochs in fewer:
        run_id = ids.run_id(replace(run, epochs=epochs), data, fast=fast)
        run_id = reusable_id(run_id, run, store, catalog)
        record = store.run(run_id).record()
        if run_id in planned or (record and record.can_go_on and store.run(run_id).has_weights):
            return ShorterRun(epochs, run_id)
    return None


def _is_finished(run_id: str, store: Store) -> bool:
    return (record := store.run(run_id).record()) is not None and record.state != "partial"


def _depends_on_epochs(settings: Settings) -> bool:
    """Tell whether `epochs` changes the earlier epochs. User's code that has the word may."""
    by_user_code = any(b"epochs" in source.text for source in all_sources(settings.classes))
    by_schedule = settings.scheduler == "cosine" or settings.curriculum
    return (
        by_schedule or by_user_code or bool(method_of(settings).depends_on_total_epochs(settings))
    )
