"""The commands and their options, and the exit status."""

import atexit
import gc
import logging
import shlex
import signal
import sys
import traceback
from bdb import BdbQuit
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import dtsweep
from dtcore.plugins.classes import describe_error, users_files
from dtsweep.analysis.table_names import TableName
from dtsweep.cli.cluster_app import cluster_app
from dtsweep.cli.data_app import data_app
from dtsweep.cli.options import (
    AddressOption,
    HoursOption,
    JsonOption,
    LogOption,
    NameOption,
    OnlyOption,
    ParallelOption,
    SetOption,
    SpecArgument,
    with_folders,
)
from dtsweep.cli.store_app import store_app
from dtsweep.collecting import seldom_collected
from dtsweep.launch.stop import Interrupted, Stop
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError, explain_os_error, is_wrong_path
from dtsweep.text.terminal import (
    Warnings,
    err,
    how_to_go_on,
    out,
    print_json,
    print_plain,
    print_table,
)
from dtsweep.text.words import NAME_RULE, counted, is_plain_name

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(store_app)
app.add_typer(cluster_app)
app.add_typer(data_app, name="data")


class TableFormat(StrEnum):
    CSV = "csv"
    LATEX = "latex"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"dtsweep {dtsweep.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Ablations and searches over networks that think longer on harder problems."""


@app.command("list")
def list_specs() -> None:
    """List the bundled specs, by purpose."""
    from dtsweep.spec.bundled import PURPOSES, bundled_specs
    from dtsweep.spec.document import parse

    for purpose, title in PURPOSES.items():
        own = {n: file for n, file in bundled_specs().items() if file.parent.name == purpose}
        rows = ([n, parse(file.read_bytes(), n).content["description"]] for n, file in own.items())
        out.print(f"\n{title}", style="bold")
        print_table([], rows)


@app.command()
@with_folders
def plan(
    folders: Folders,
    spec: SpecArgument,
    sets: SetOption = None,
    name: NameOption = None,
    only: OnlyOption = None,
    measure: Annotated[bool, typer.Option("--measure", help="Time a few updates.")] = False,
    why: Annotated[
        bool, typer.Option("--why", help="Set each new trial beside the nearest stored run.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Show what would run, what is reused, and for how long."""
    from dtsweep.cli.plan import show_plan
    from dtsweep.plan.make_plan import plan_for
    from dtsweep.store.catalog import Catalog
    from dtsweep.store.store import Store

    planned = plan_for(spec, sets or [], name, only or [], folders)
    store, catalog = Store(folders.results), Catalog(folders.data)
    show_plan(planned, store, catalog, measure=measure, why=why, as_json=as_json)


@app.command()
@with_folders
def run(
    folders: Folders,
    spec: SpecArgument,
    sets: SetOption = None,
    name: NameOption = None,
    only: OnlyOption = None,
    address: AddressOption = None,
    parallel: ParallelOption = None,
    max_hours: HoursOption = None,
    log: LogOption = None,
    debug: Annotated[
        bool, typer.Option("--debug", help="One trial at a time, without Ray, for breakpoints.")
    ] = False,
) -> None:
    """Train and test what is missing, then write the report."""
    stop = Stop(max_hours)
    stop.listen()
    try:
        from dtsweep.plan.make_plan import plan_for

        planned = plan_for(spec, sets or [], name, only or [], folders, debug=debug)
        planned = replace(planned, log=(*planned.log, *(log or ())))
        from dtsweep.cli.run import run_and_report
        from dtsweep.launch.driver import Placement

        exit_status = run_and_report(planned, folders, Placement(address, parallel, debug), stop)
    except (Interrupted, BdbQuit):
        err.print(f"Interrupted. {how_to_go_on()}", style="yellow")
        raise typer.Exit(128 + (stop.signal or signal.SIGINT)) from None
    finally:
        stop.end()
    raise typer.Exit(exit_status)


@app.command()
@with_folders
def status(
    folders: Folders,
    sweep: Annotated[str | None, typer.Argument(help="Without one, all sweeps in brief.")] = None,
    as_json: JsonOption = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it live until it ends.")] = False,
) -> None:
    """Show each trial's state, node and progress, and each failure's error and log."""
    from dtsweep.cli.status import show_status, watch_status
    from dtsweep.store.store import Store

    if watch and as_json:
        raise UserError("--watch is for people, and --json for programs. Use one of them.")
    if watch:
        watch_status(Store(folders.results), sweep)
    else:
        show_status(Store(folders.results), sweep, as_json=as_json)


@app.command()
@with_folders
def report(
    folders: Folders,
    sweeps: Annotated[list[str], typer.Argument(metavar="SWEEP...")],
    name: Annotated[str | None, typer.Option(help="In place of the first sweep's name.")] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Rewrite it as results arrive.")] = False,
) -> None:
    """Write one HTML report of these sweeps."""
    from dtsweep.cli.report import write

    write(sweeps, name, folders, watch=watch)


@app.command()
@with_folders
def export(
    folders: Folders,
    table: Annotated[TableName, typer.Option(case_sensitive=False)],
    sweep: Annotated[str | None, typer.Argument()] = None,
    every: Annotated[bool, typer.Option("--all", help="Every sweep's, in one table.")] = False,
    where: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="Only rows with this value.")
    ] = None,
    form: Annotated[TableFormat, typer.Option("--format", case_sensitive=False)] = TableFormat.CSV,
    columns: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these, in order.")
    ] = None,
) -> None:
    """Print one of a sweep's tables."""
    from dtsweep.analysis.export import as_csv, with_columns
    from dtsweep.analysis.latex import as_latex
    from dtsweep.analysis.select_rows import gathered
    from dtsweep.store.store import Store

    if every == bool(sweep):
        raise UserError("Name one sweep, or use --all. `dtsweep sweeps` lists them.")
    frame = gathered(Store(folders.results), sweep, table, where or [])
    frame = frame if columns is None else with_columns(frame, columns)
    print_plain(as_csv(frame) if form is TableFormat.CSV else as_latex(frame))


@app.command("import")
@with_folders
def import_runs(
    folders: Folders,
    run_dirs: Annotated[list[Path], typer.Argument(metavar="RUN_DIR...")],
    name: Annotated[str, typer.Option(metavar="SWEEP", help="The sweep that they become.")],
) -> None:
    """Import run folders of the authors' code, with or without weights."""
    from dtsweep.datasets.upstream.runs import read_runs, save_runs
    from dtsweep.store.store import Store

    if not is_plain_name(name):
        raise UserError(f'--name "{name}" is not a plain file name. {NAME_RULE}')
    store, (runs, notices) = Store(folders.results), read_runs(run_dirs)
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
        list[str] | None, typer.Argument(metavar="[MODULE:CLASS]...", help="Add their settings.")
    ] = None,
) -> None:
    """Print the JSON Schema of a spec, for editors."""
    from dtsweep.spec.json_schema import json_schema

    print_json(json_schema(classes or []), compact=True)


@seldom_collected()
def main() -> None:
    atexit.register(gc.freeze)  # Or Python spends seconds on the way out, taking torch apart.
    logging.getLogger("dtsweep").addHandler(Warnings())
    logging.getLogger("dtsweep").propagate = False
    try:
        app(prog_name="dtsweep")
    except SystemExit as error:
        if any(
            frame.filename in users_files() for frame in traceback.extract_tb(error.__traceback__)
        ):
            err.print(f"Your code ended the command, with {describe_error(error)}", style="red")
            sys.exit(2)
        raise
    except UserError as error:
        err.print(str(error), style="red")
        sys.exit(2)
    except OSError as error:
        err.print(explain_os_error(error), style="red")
        sys.exit(2 if is_wrong_path(error) else 1)
