"""`dtsweep report`: writing a report once, or again whenever results arrive."""

import time
from collections.abc import Sequence
from pathlib import Path

from dtcore.plugins.folders import look_in
from dtsweep.analysis.results import Results
from dtsweep.report.page import write_report
from dtsweep.store.folders import Folders
from dtsweep.store.status import count_states, has_ended
from dtsweep.store.store import Store
from dtsweep.text.terminal import err, out, short_path

MIN_PAUSE_SECONDS = 2
BUSY_SHARE = 0.2
"""With --watch, pauses are long enough that writing takes at most this share of a core."""


def make_report(names: Sequence[str], title: str | None, folders: Folders, *, watch: bool) -> None:
    look_in(Path())
    store = Store(folders.results)
    names = list(dict.fromkeys(names))
    title = title or "+".join(names)[:100]
    written = None
    while True:
        began = time.monotonic()
        sweeps = [Results(store.sweep(name), store) for name in names]
        trials = [trial for results in sweeps for trial in results.trials]
        follows = watch and not all(has_ended(r.sweep, r.trials, store) for r in sweeps)
        progress = [(trial.state, trial.epochs_done, len(trial.unmeasured)) for trial in trials]
        current = (follows, [results.sweep for results in sweeps], progress)
        if current != written:
            path = write_report(sweeps, folders.reports, title, follows=follows)
            if written is None:
                out.print(f"Report: {short_path(path)}")
            if watch:
                err.print(f"[{time.strftime('%H:%M:%S')}] {count_states(trials)}")
            written = current
        if not follows:
            return
        time.sleep(max(MIN_PAUSE_SECONDS, (time.monotonic() - began) * (1 / BUSY_SHARE - 1)))
