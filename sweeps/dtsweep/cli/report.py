"""`dtsweep report`: writing a report once, or again whenever results arrive."""

import time
from collections.abc import Sequence
from pathlib import Path

from dtcore.plugins.folders import look_in
from dtsweep.analysis.results import Results
from dtsweep.report.page import note_watcher, write_report
from dtsweep.store.folders import Folders
from dtsweep.store.locks import is_locked
from dtsweep.store.status import count_states, has_ended
from dtsweep.store.store import Store
from dtsweep.text.errors import suggest
from dtsweep.text.terminal import err, out, short_path

MIN_PAUSE_SECONDS = 2
GRACE_SECONDS = 10
BUSY_SHARE = 0.2
"""With --watch, pauses are long enough that writing takes at most this share of a core."""


def make_report(names: Sequence[str], title: str | None, folders: Folders, *, watch: bool) -> None:
    look_in(Path())
    store = Store(folders.results)
    names = list(dict.fromkeys(names))
    title = title or "+".join(names)[:100]
    for name in names if watch else ():
        _wait_for(name, store)
    written = None
    while True:
        began = time.monotonic()
        sweeps = [_results(name, store) for name in names]
        trials = [trial for results in sweeps for trial in results.trials]
        follows = watch and not all(has_ended(r.sweep, r.trials, store) for r in sweeps)
        progress = [(trial.state, trial.epochs_done, len(trial.unmeasured)) for trial in trials]
        current = (follows, [(results.sweep, results.is_running) for results in sweeps], progress)
        if current != written:
            path = write_report(sweeps, folders.reports, title, is_watched=watch)
            if written is None:
                out.print(f"Report: {short_path(path)}")
            if watch:
                err.print(f"[{time.strftime('%H:%M:%S')}] {count_states(trials)}")
            written = current
        if not follows:
            return
        spent = time.monotonic() - began
        pause = max(MIN_PAUSE_SECONDS, spent * (1 / BUSY_SHARE - 1))
        note_watcher(path, pause + 2 * spent + GRACE_SECONDS)
        time.sleep(pause)


def _wait_for(name: str, store: Store) -> None:
    """A sweep has no record until it is planned and Ray has started."""
    if name not in store.sweep_names() and "~" not in name:
        err.print(f'Waiting for the sweep "{name}" to start. {suggest(name, store.sweep_names())}')
        while name not in store.sweep_names():
            time.sleep(MIN_PAUSE_SECONDS)


def _results(name: str, store: Store) -> Results:
    sweep = store.sweep(name)
    return Results(sweep, store, is_running=is_locked(store.sweep_folder(sweep.name) / "lock"))
