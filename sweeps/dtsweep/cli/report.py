"""`dtsweep report`: once, or again whenever results arrive."""

import time
from collections.abc import Sequence
from pathlib import Path

from dtcore.plugins.folders import look_in
from dtsweep.analysis.tables import Results
from dtsweep.report.page import write_report
from dtsweep.store.folders import Folders
from dtsweep.store.status import count_states, has_ended
from dtsweep.store.store import Store
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import err, out, short
from dtsweep.text.words import NAME_RULE, is_plain_name

LEAST_PAUSE, BUSY_SHARE = 2, 0.2
"""While watching: the seconds between looks, and the most of a core that writing may take."""


def write(sweeps: Sequence[str], name: str | None, folders: Folders, *, watch: bool) -> None:
    if name is not None and not is_plain_name(name):
        raise UserError(f'--name "{name}" is not a plain file name. {NAME_RULE}')
    look_in(Path())
    store, names, seen = Store(folders.results), list(dict.fromkeys(sweeps)), None
    name = name or "+".join(names)[:100]
    while True:
        began = time.monotonic()
        gathered = [Results(store.sweep(each), store) for each in names]
        follows = watch and not all(has_ended(each.sweep, each.trials, store) for each in gathered)
        if (standing := (follows, _standing(gathered))) != seen:
            path = write_report(gathered, folders.reports, name, follows=follows)
            if seen is None:
                out.print(f"Report: {short(path)}")
            if watch:
                trials = [trial for each in gathered for trial in each.trials]
                err.print(f"[{time.strftime('%H:%M:%S')}] {count_states(trials)}")
            seen = standing
        if not follows:
            return
        time.sleep(max(LEAST_PAUSE, (time.monotonic() - began) * (1 / BUSY_SHARE - 1)))


def _standing(gathered: Sequence[Results]) -> list[object]:
    """What changes whenever the page would."""
    return [
        [each.sweep, *((t.state, t.epochs_done, len(t.unmeasured)) for t in each.trials)]
        for each in gathered
    ]
