"""`dtsweep verify`: checking a sweep's stored scores against its stored weights."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from rich.progress import track

from dtcore.plugins.classes import USER_ERRORS
from dtsweep.launch.failures import error_message
from dtsweep.launch.verify import how_test_differs, why_record_misfits
from dtsweep.store.catalog import Catalog
from dtsweep.store.folders import Folders
from dtsweep.store.status import trials_of
from dtsweep.store.store import Store
from dtsweep.text.captured_output import captured
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import err, out
from dtsweep.text.words import counted


def verify_sweep(name: str, most_examples: int | None, folders: Folders) -> int:
    """Return 0 only if every stored score could be made again, and is the same."""
    store, catalog = Store(folders.results), Catalog(folders.data)
    checks: list[tuple[str, str, Callable[[], str]]] = []
    for trial in trials_of(store.sweep(name).cells, store):
        if not (trial.run_id and trial.record):
            continue
        if trial.measured or trial.state == "diverged":
            of_run = partial(why_record_misfits, trial.run_id, trial.record, store)
            checks.append(("run", trial.label, of_run))
        for test in trial.cell.evaluations:
            if (stored := trial.measured.get(test.name)) and not test.recorded:
                given = trial.run_id, test, stored, most_examples, store, catalog
                checks.append(
                    ("score", f"{trial.label}, on {test.name}", partial(how_test_differs, *given))
                )
    if not any(kind == "score" for kind, _, _ in checks):
        raise UserError(f'"{name}" has no test that dtsweep made, so there is nothing to verify.')

    outcomes = Counter[str]()
    for kind, label, check in track(
        checks, "Testing", console=err, transient=True, disable=not err.is_terminal
    ):
        try:
            with captured():
                difference = check()
        except USER_ERRORS as error:
            outcomes["unchecked"] += 1
            out.print(f"Not checked: {label}. {error_message(error)}", style="yellow")
            continue
        outcomes["different" if difference else kind] += 1
        if difference:
            out.print(f"Differs: {label}: {difference}.", style="red")
    sample = f", on up to {counted(most_examples, 'example')} each" if most_examples else ""
    out.print(
        f"Scores that agree with the weights{sample}: {outcomes['score']:,}. "
        f"Differences: {outcomes['different']:,}. Not checked: {outcomes['unchecked']:,}."
    )
    return int(bool(outcomes["different"] or outcomes["unchecked"]))
