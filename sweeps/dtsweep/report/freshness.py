"""Leaving a report as it is when writing it again would change nothing but its date."""

import hashlib
from contextlib import suppress
from pathlib import Path

import dtsweep
from dtcore.files import atomic_write
from dtsweep.analysis.results import Results
from dtsweep.store.status import is_finished

STAMP = ".stamp"


def current_report(results: Results, folder: Path) -> Path:
    """Write the sweep's report, unless it is intact and already shows these results."""
    name = results.sweep.name
    page, stamp = folder / f"{name}.html", folder / f"{name}_files" / STAMP
    sources = _sources(results)

    def state() -> bytes:
        return (sources + _digest(page, *stamp.parent.glob("[!.]*"))).encode()

    with suppress(FileNotFoundError):
        if is_finished(results.sweep, results.trials) and stamp.read_bytes() == state():
            return page
    from dtsweep.report.page import write_report  # It takes a second to load.

    write_report([results], folder)
    with atomic_write(stamp) as file:
        file.write(state())
    return page


def _sources(results: Results) -> str:
    """Hash what a report is made from: the sweep, its runs, and the code that draws it."""
    store, sweep = results.store, results.sweep
    samples = store.sweep_folder(sweep.name) / "samples"
    runs = {run for cell in sweep.cells for run in cell.runs.values() if run}
    records = (file for run in runs for file in store.run(run).path.rglob("*.*"))
    code = (file for file in Path(dtsweep.__file__).parent.rglob("*.*") if file.suffix != ".pyc")
    states = repr([(trial.state, trial.unmeasured) for trial in results.trials]).encode()
    sweep_hash = hashlib.sha256(store.sweep_file(sweep.name).read_bytes() + states).hexdigest()
    return sweep_hash + _digest(*samples.glob("*.json"), *records, *code)


def _digest(*files: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(files):
        with suppress(FileNotFoundError):  # Another sweep may be writing in a run that it shares.
            stat = file.stat()
            digest.update(repr((file.absolute(), stat.st_size, stat.st_mtime_ns)).encode())
    return digest.hexdigest()
