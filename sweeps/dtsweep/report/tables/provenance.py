"""The listings and tables that a reader needs to check a sweep, or to repeat it."""

from collections.abc import Collection, Iterator
from typing import Any

import pandas as pd

from dtsweep.analysis.results import Results
from dtsweep.report.blocks import Block, Code, Entry, Table
from dtsweep.spec.document import as_yaml
from dtsweep.store.ids import code_name
from dtsweep.store.redaction import with_shell_variables
from dtsweep.text.words import assignments, show

PERCENT_COLUMNS = (
    "train_accuracy",
    "val_accuracy",
    "objective",
    "position_accuracy",
    "mean_accuracy",
)


def provenance(results: Results) -> Iterator[Block]:
    sweep, varied = results.sweep, results.sweep.varied()
    if sweep.command:
        yield Code("The command that repeats it", with_shell_variables(sweep.command))
    yield Code("The spec, as it was understood", as_yaml(sweep.spec))
    if sweep.cells:
        unused = set.intersection(*({*cell.net.unused} for cell in sweep.cells))
        left_out = {*unused, *varied, "seed"}
        shared = {n: v for n, v in sweep.cells[0].settings.flat().items() if n not in left_out}
        yield Code("The settings that every run has", assignments(shared))
    if sweep.fingerprints:
        lines = (f"{name}: {fingerprint}" for name, fingerprint in sweep.fingerprints.items())
        yield Code("The data's fingerprints", "\n".join(lines))
    codes = {code_name(cell.settings.code, cell.settings.depends_on) for cell in sweep.cells} - {""}
    if codes:
        title = "The fingerprints of its own code, which the store keeps"
        yield Code(title, "\n".join(sorted(codes)))
    columns = ["cell", "seed", *varied]
    if "init_from" not in varied and any(cell.parents for cell in sweep.cells):
        columns.append("init_from")
    columns += ["state", "epochs_done", "train_accuracy", "val_accuracy", "train_seconds", "run_id"]
    trials = results.runs().assign(cell=[trial.cell.label for trial in results.trials])
    yield _table(f"Every trial of {sweep.name}", trials[columns], varied)


def sample_table(results: Results) -> Table:
    samples = results.samples().drop(columns=["arm", "run_ids"])
    if not results.is_running:
        samples["state"] = samples.state.replace("running", "partial")
    samples["state"] = samples.state.mask(samples.pop("winner"), "winner")
    if samples.pareto.isna().all():
        samples = samples.drop(columns="pareto")
    if samples.study.nunique() == 1:
        samples = samples.drop(columns="study")
    if any(cell.sample and cell.sample.metric == "solved_at" for cell in results.sweep.cells):
        samples = samples.rename(columns={"objective": "objective_iteration"})
    return _table(f"Every sample of {results.sweep.name}", samples, results.sweep.varied())


def _table(title: str, frame: pd.DataFrame, settings: Collection[str]) -> Table:
    def entry(name: str, value: Any) -> Entry:
        if pd.isna(value):
            return Entry()
        if name in PERCENT_COLUMNS:
            return Entry.share(value)
        if name in ("train_seconds", "seconds", "objective_iteration"):
            return Entry.number(value, ".1f")
        return Entry(
            show(value),
            is_bold=(name, value) == ("state", "winner"),
            value=None if isinstance(value, str | bool) else value,
        )

    columns = {}
    for name in frame.columns:
        heading = name if name in settings else name.replace("_", " ").capitalize()
        columns[heading] = [entry(name, value) for value in frame[name].tolist()]
    return Table(title, columns, folded=len(frame) > 24)
