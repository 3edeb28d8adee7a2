"""What a reader must know before trusting a sweep's figures. No run is left out silently."""

from dataclasses import dataclass

from dtsweep.status import Trial
from dtsweep.tables import Results
from dtsweep.words import counted


@dataclass(frozen=True)
class Note:
    text: str
    details: tuple[str, ...] = ()


def notes(results: Results) -> list[Note]:
    trials, sweep, found = results.trials, results.sweep, []

    def about(chosen: list[Trial], what: str) -> None:
        if chosen:
            details = (f"{t.label}: {t.failure.error}" if t.failure else t.label for t in chosen)
            found.append(Note(f"{counted(len(chosen), 'trial')} {what}", tuple(details)))

    about([t for t in trials if t.state == "failed"], "failed. Run the sweep again to retry.")
    about([t for t in trials if t.state == "diverged"], "diverged, and no mean includes them.")
    about([t for t in trials if not t.done and t.state != "failed"], "had not finished.")
    if sweep.studies and not sweep.searched:
        found.append(Note("The search has not had all its samples. Run it again to go on."))
    if any(cell.stage == "best" for cell in sweep.cells):
        text = "The winner is shown on the seeds that chose it, which flatters it. Add `confirm`."
        found.append(Note(text))
    if any(len(group.curves) == 1 for group in results.groups):
        found.append(Note("Some figures rest on one seed. Another seed may give another result."))

    stints = [stint for trial in trials if trial.record for stint in trial.record.stints]
    found += map(Note, dict.fromkeys(warning for stint in stints for warning in stint.warnings))
    automatic = [t.record for t in trials if t.record and t.cell.settings.precision == "auto"]
    if len({stint.precision for record in automatic for stint in record.stints}) > 1:
        found.append(Note("`precision: auto` was bfloat16 on some nodes and float32 on others."))
    return found
