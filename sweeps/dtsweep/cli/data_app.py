"""The commands under `dtsweep data`, and their options."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from dtsweep.cli.options import JsonOption, with_folders
from dtsweep.store.folders import Folders, local_folder

data_app = typer.Typer(no_args_is_help=True, help="Import, fetch, export and list data sets.")


class FileProblem(StrEnum):
    CHESS = "chess"
    SUDOKU = "sudoku"
    TEXT = "text"


@data_app.command("import")
@with_folders
def data_import(
    folders: Folders,
    path: Annotated[Path, typer.Argument(help="Arrays, puzzles, a text, or easy-to-hard data.")],
    name: Annotated[str, typer.Option(help="What specs call it in data_source.")],
    problem: Annotated[
        FileProblem | None,
        typer.Option(case_sensitive=False, help="Default: by the file's content."),
    ] = None,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Count bad rows, and do not stop.")
    ] = False,
    channels: Annotated[
        Literal["first", "last"] | None,
        typer.Option(help="Of arrays: the inputs' axis of channels."),
    ] = None,
    tokens: Annotated[
        bool, typer.Option("--tokens", help="Of arrays: the inputs are tokens.")
    ] = False,
    tolerance: Annotated[
        float | None, typer.Option(min=0, help="Of arrays: how near a real answer must be.")
    ] = None,
    unscored: Annotated[
        int | None, typer.Option(help="Of arrays: the target that does not count.")
    ] = None,
    classes: Annotated[
        int | None, typer.Option(min=2, max=2**24, help="Of arrays: how many there are.")
    ] = None,
) -> None:
    """Import a folder of .npz files, Lichess puzzles, Sudoku, a text, or easy-to-hard data."""
    from dtsweep.cli.data import import_data
    from dtsweep.datasets.array_shapes import Reading
    from dtsweep.store.catalog import Catalog

    catalog, reading = (
        Catalog(folders.data),
        Reading(channels, tokens, unscored, classes, tolerance),
    )
    import_data(path, name, problem, catalog, skip_bad_rows=skip_bad_rows, reading=reading)


@data_app.command("fetch")
@with_folders
def data_fetch(
    folders: Folders,
    problem: Annotated[str, typer.Argument(help="prefix_sums, mazes or chess.")],
    part: Annotated[
        list[str] | None, typer.Option(help="Of mazes. Default: train-9, test-13 and test-59.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="A mirror's folder of the archives.")] = None,
) -> None:
    """Download the official easy-to-hard data, under the name "official"."""
    from dtsweep.cli.data import fetch_data
    from dtsweep.store.catalog import Catalog

    fetch_data(problem, part or [], url, Catalog(folders.data))


@data_app.command("export")
@with_folders
def data_export(
    folders: Folders,
    name: Annotated[str, typer.Argument(help="A data set's name, or `generated`.")],
    folder: Path,
    problem: Annotated[str | None, typer.Option(help="Only this problem.")] = None,
    size: Annotated[list[int] | None, typer.Option(min=1, help="Only this size.")] = None,
    examples: Annotated[int, typer.Option(min=1, help="How many to generate.")] = 10_000,
) -> None:
    """Write a data set in the easy-to-hard layout."""
    from dtsweep.cli.data import export_data
    from dtsweep.store.catalog import Catalog

    export_data(
        name, local_folder(folder, "FOLDER"), problem, size or [], examples, Catalog(folders.data)
    )


@data_app.command("list")
@with_folders
def data_list(folders: Folders, as_json: JsonOption = False) -> None:
    """List the imported data sets."""
    from dtsweep.cli.data import list_data
    from dtsweep.store.catalog import Catalog

    list_data(Catalog(folders.data), as_json=as_json)
