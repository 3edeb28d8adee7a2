"""The program's entry point, its main commands, and its exit status."""

import logging
import shlex
import signal
import sys
import traceback
from bdb import BdbQuit
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

import dtsweep
from dtcore.plugins.classes import describe_error, user_files
from dtsweep.analysis.table_names import TableName
from dtsweep.cli import cluster_commands, data_commands, options, store_commands
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError, explain_os_error, is_wrong_path
from dtsweep.text.terminal import (
    WarningHandler,
    err,
    how_to_resume,
    out,
    print_json,
    print_plain,
    print_table,
)
from dtsweep.text.words import counted

app = Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(store_commands.app)
app.add_typer(cluster_commands.app)
app.add_typer(data_commands.app, name="data")


def _print_version(requested: bool) -> None:
    if requested:
        print(f"dtsweep {dtsweep.__version__}")
        raise Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Ablations and searches over networks that think longer on harder problems."""


@app.command("list")
def list_specs() -> None:
    """List the bundled specs, by purpose."""
    from dtsweep.spec.bundled import PURPOSES, bundled_specs
    from dtsweep.spec.document import parse

    for purpose, title in PURPOSES.items():
        rows = [
            [name, parse(file.read_bytes(), name).content["description"]]
            for name, file in bundled_specs().items()
            if file.parent.name == purpose
        ]
        out.print(f"\n{title}", style="bold")
        print_table([], rows)


@app.command()
def show(spec: Annotated[str, Argument(help="A name that `dtsweep list` shows.")]) -> None:
    """Print a bundled spec, to save and start from."""
    from dtsweep.spec.bundled import text_of

    print_plain(text_of(spec))


@app.command()
@options.with_folders
def plan(
    folders: Folders,
    spec: options.Spec,
    sets: options.Sets = None,
    name: options.Name = None,
    only: options.Only = None,
    measure: Annotated[bool, Option("--measure", help="Time a few updates.")] = False,
    why: Annotated[
        bool, Option("--why", help="Compare each new trial with the nearest stored run.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Show what would run, what is reused, and how long it would take."""
    from dtsweep.cli.plan import show_plan
    from dtsweep.plan.make_plan import plan_for
    from dtsweep.store.catalog import Catalog
    from dtsweep.store.store import Store

    planned = plan_for(spec, sets or [], name, only or [], folders)
    store, catalog = Store(folders.results), Catalog(folders.data)
    show_plan(planned, store, catalog, measure=measure, why=why, as_json=as_json)


@app.command()
@options.with_folders
def run(
    folders: Folders,
    spec: options.Spec,
    sets: options.Sets = None,
    name: options.Name = None,
    only: options.Only = None,
    address: options.Address = None,
    parallel: options.Parallel = None,
    max_hours: options.MaxHours = None,
    log: options.Log = None,
    debug: Annotated[
        bool, Option("--debug", help="Run one trial at a time, without Ray, for breakpoints.")
    ] = False,
) -> None:
    """Train and test what is missing, then write the report."""
    stop = Stop(max_hours)
    stop.listen()
    try:
        from dtsweep.plan.stages import stages

        for stage in stages(spec, sets or [], name, only or [], folders, debug=debug):
            from dtsweep.cli.run import run_and_report
            from dtsweep.launch.driver import Placement

            planned = replace(stage, log=(*stage.log, *(log or ())))
            status = run_and_report(planned, folders, Placement(address, parallel, debug), stop)
            if status or stop:
                raise Exit(status)
    except (Interrupted, BdbQuit):
        err.print(f"Interrupted. {how_to_resume()}", style="yellow")
        raise Exit(128 + (stop.signal or signal.SIGINT)) from None
    finally:
        stop.end()


@app.command()
@options.with_folders
def status(
    folders: Folders,
    sweep: Annotated[str | None, Argument(help="Without one, list all sweeps in brief.")] = None,
    as_json: options.Json = False,
    watch: Annotated[bool, Option("--watch", help="Refresh it until the sweep ends.")] = False,
) -> None:
    """Show each trial's state, node and progress, and each failure's error and log."""
    from dtsweep.cli.status import show_status

    if watch and as_json:
        raise UserError("--watch is for people, and --json for programs. Use one of them.")
    show_status(sweep, folders, as_json=as_json, watch=watch)


@app.command()
@options.with_folders
def report(
    folders: Folders,
    sweeps: Annotated[list[str], Argument(metavar="SWEEP...")],
    name: Annotated[str | None, Option(help="The report's name, in place of the sweeps'.")] = None,
    watch: Annotated[bool, Option("--watch", help="Rewrite it as results arrive.")] = False,
) -> None:
    """Write one HTML report of these sweeps."""
    from dtsweep.cli.report import make_report

    options.check_name(name)
    make_report(sweeps, name, folders, watch=watch)


@app.command()
@options.with_folders
def export(
    folders: Folders,
    table: Annotated[TableName, Option(case_sensitive=False)],
    sweep: Annotated[str | None, Argument()] = None,
    all_sweeps: Annotated[bool, Option("--all", help="Join the rows of all sweeps.")] = False,
    where: Annotated[
        list[str] | None, Option(metavar="K=V", help="Only rows with this value.")
    ] = None,
    form: Annotated[Literal["csv", "latex"], Option("--format", case_sensitive=False)] = "csv",
    columns: Annotated[str | None, Option(metavar="A,B", help="Only these, in order.")] = None,
) -> None:
    """Print one of a sweep's tables."""
    from dtsweep.analysis.export import as_csv, select_columns
    from dtsweep.analysis.latex import as_latex
    from dtsweep.analysis.select_rows import select_rows
    from dtsweep.store.store import Store

    if all_sweeps == bool(sweep):
        raise UserError("Name one sweep, or use --all. `dtsweep sweeps` lists them.")
    if sweep and (table, form, where, columns) == (TableName.RESULTS, "latex", None, None):
        from dtsweep.analysis.results import Results
        from dtsweep.report.report_data import ReportData
        from dtsweep.report.tables.scores import results_table

        store = Store(folders.results)
        print_plain(results_table(ReportData([Results(store.sweep(sweep), store)])).latex)
        return
    frame = select_rows(Store(folders.results), sweep, table, where or [])
    frame = frame if columns is None else select_columns(frame, columns)
    print_plain(as_csv(frame) if form == "csv" else as_latex(frame))


@app.command("import")
@options.with_folders
def import_runs(
    folders: Folders,
    run_dirs: Annotated[list[Path], Argument(metavar="RUN_DIR...")],
    name: Annotated[str, Option(metavar="SWEEP", help="The sweep that they become.")],
) -> None:
    """Import run folders of the authors' code, with or without weights."""
    from dtsweep.datasets.upstream.runs import read_runs, save_runs
    from dtsweep.store.store import Store

    options.check_name(name)
    store = Store(folders.results)
    runs, notices = read_runs(run_dirs)
    for notice in notices:
        logging.getLogger(__name__).warning(notice)
    command = shlex.join(["dtsweep", "import", *map(str, run_dirs), "--name", name])
    save_runs(runs, notices, name, command, store)
    with_weights = sum(run.checkpoint is not None for run in runs)
    out.print(f"Imported {counted(len(runs), 'run')}, {with_weights} with weights.")
    out.print(f"See them with `dtsweep report {shlex.quote(name)}{folders.flags()}`.")


@app.command()
def schema(
    classes: Annotated[
        list[str] | None, Argument(metavar="[MODULE:CLASS]...", help="Add their settings.")
    ] = None,
) -> None:
    """Print the JSON Schema of a spec, for editors."""
    from dtsweep.spec.json_schema import json_schema

    print_json(json_schema(classes or []), compact=True)


def main() -> None:
    """Run the command. Bad input exits with 2, and any other failure with 1."""
    logging.getLogger("dtsweep").addHandler(WarningHandler())
    logging.getLogger("dtsweep").propagate = False
    try:
        app(prog_name="dtsweep")
    except SystemExit as error:
        frames = traceback.extract_tb(error.__traceback__)
        if any(frame.filename in user_files() for frame in frames):
            err.print(f"Your code ended the command, with {describe_error(error)}", style="red")
            sys.exit(2)
        raise
    except UserError as error:
        err.print(str(error), style="red")
        sys.exit(2)
    except OSError as error:
        err.print(explain_os_error(error), style="red")
        sys.exit(2 if is_wrong_path(error) else 1)
