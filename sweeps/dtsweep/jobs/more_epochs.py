"""Runs that go on from a shorter one, because until it ends they are the same run."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from dtcore.config import Settings
from dtcore.config.parts import method_of
from dtcore.plugins.classes import all_sources
from dtsweep.jobs.messages import Job
from dtsweep.store.catalog import Catalog
from dtsweep.store.ids import run_id
from dtsweep.store.store import Store
from dtsweep.user_code.reuse import reusable_id


class Shorter(NamedTuple):
    epochs: int
    run_id: str


def shorter_runs(
    settings: Settings, fast: bool, lengths: Collection[int], store: Store, catalog: Catalog
) -> Iterator[Shorter]:
    """The runs of these lengths that it could go on from, longest first. They may not exist."""
    fewer = sorted((epochs for epochs in lengths if epochs < settings.epochs), reverse=True)
    if fewer and not _follows_epochs(settings) and (data := catalog.run_fingerprint(settings)):
        for epochs in fewer:
            planned = run_id(replace(settings, epochs=epochs), data, fast=fast)
            yield Shorter(epochs, reusable_id(planned, settings, store, catalog))


def stored_start(settings: Settings, fast: bool, store: Store, catalog: Catalog) -> Shorter | None:
    """The longest finished run that it can go on from."""
    candidates = shorter_runs(settings, fast, store.lengths(), store, catalog)
    return next((each for each in candidates if _can_go_on(each, store)), None)


def planned_starts(jobs: Iterable[Job], store: Store, catalog: Catalog) -> dict[str, Shorter]:
    """For each run that has one: the longest shorter run, in the store or among the jobs."""
    runs = {key: job for job in jobs if job.trains for key in job.runs}
    if len(store.lengths() | {job.runs[key].epochs for key, job in runs.items()}) < 2:
        return {}
    untrained = {key: job.runs[key] for key, job in runs.items() if not _is_finished(key, store)}
    lengths, starts = store.lengths() | {each.epochs for each in untrained.values()}, {}
    for key, settings in untrained.items():
        usable = (
            each
            for each in shorter_runs(settings, runs[key].resources.fast, lengths, store, catalog)
            if each.run_id in untrained or _can_go_on(each, store)
        )
        if start := next(usable, None):
            starts[key] = start
    return starts


def _is_finished(key: str, store: Store) -> bool:
    return (record := store.run(key).record()) is not None and record.state != "partial"


def _can_go_on(shorter: Shorter, store: Store) -> bool:
    run = store.run(shorter.run_id)
    return bool((record := run.record()) and record.can_go_on and run.has_weights)


def _follows_epochs(settings: Settings) -> bool:
    """A user's class is given the settings, so one that has the word may read it."""
    by_own_code = any(b"epochs" in source.text for source in all_sources(settings.classes))
    by_schedule = settings.scheduler == "cosine" or settings.curriculum
    return by_schedule or by_own_code or bool(method_of(settings).follows_epochs(settings))
