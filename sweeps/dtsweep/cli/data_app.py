"""The commands under `dtsweep data`, and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from dtsweep.cli.options import (
    DATA,
    REPORTS,
    RESULTS,
    DataOption,
    JsonOption,
    ReportsOption,
    ResultsOption,
)
from dtsweep.folders import Folders

data_app = typer.Typer(no_args_is_help=True, help="Import, fetch, export and list data sets.")


class FileProblem(StrEnum):
    CHESS = "chess"
    TEXT = "text"


@data_app.command("import")
def data_import(
    path: Annotated[Path, typer.Argument(help="Lichess puzzles, a text, or easy-to-hard data.")],
    name: Annotated[str, typer.Option(help="What specs call it in data_source.")],
    problem: Annotated[
        FileProblem | None,
        typer.Option(case_sensitive=False, help="Default: by the file's content."),
    ] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Count bad rows, and do not stop.")
    ] = False,
    results: ResultsOption = RESULTS,
    reports: ReportsOption = REPORTS,
    data: DataOption = DATA,
) -> None:
    """Import Lichess puzzles, a text, or a folder or archive in the easy-to-hard layout."""
    from dtsweep.cli.data import import_data
    from dtsweep.datasets.catalog import Catalog

    catalog = Catalog(Folders.at(results, reports, data).data)
    import_data(path, name, problem, catalog, skip_bad_rows=skip_bad_rows)


@data_app.command("fetch")
def data_fetch(
    problem: Annotated[str, typer.Argument(help="prefix_sums, mazes or chess.")],
    part: Annotated[
        list[str] | None, typer.Option(help="Of mazes. Default: train-9, test-13 and test-59.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A mirror's folder of the archives.")] = None,
    results: ResultsOption = RESULTS,
    reports: ReportsOption = REPORTS,
    data: DataOption = DATA,
) -> None:
    """Download the official easy-to-hard data, under the name "official"."""
    from dtsweep.cli.data import fetch_data
    from dtsweep.datasets.catalog import Catalog

    fetch_data(problem, part or [], url, Catalog(Folders.at(results, reports, data).data))


@data_app.command("export")
def data_export(
    name: Annotated[str, typer.Argument(help="A data set's name, or `generated`.")],
    folder: Path,
    problem: Annotated[str | None, typer.Option(help="Only this problem.")] = None,
    size: Annotated[list[int] | None, typer.Option(min=1, help="Only this size.")] = None,
    examples: Annotated[int, typer.Option(min=1, help="How many to generate.")] = 10_000,
    results: ResultsOption = RESULTS,
    reports: ReportsOption = REPORTS,
    data: DataOption = DATA,
) -> None:
    """Write a data set in the easy-to-hard layout."""
    from dtsweep.cli.data import export_data
    from dtsweep.datasets.catalog import Catalog

    catalog = Catalog(Folders.at(results, reports, data).data)
    export_data(name, folder, problem, size or [], examples, catalog)


@data_app.command("list")
def data_list(
    as_json: JsonOption = False,
    results: ResultsOption = RESULTS,
    reports: ReportsOption = REPORTS,
    data: DataOption = DATA,
) -> None:
    """List the imported data sets."""
    from dtsweep.cli.data import list_data
    from dtsweep.datasets.catalog import Catalog

    list_data(Catalog(Folders.at(results, reports, data).data), as_json=as_json)
