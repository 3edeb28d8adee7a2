"""The commands under `dtsweep data`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from dtsweep.cli import options
from dtsweep.store.folders import Folders, local_folder

app = Typer(no_args_is_help=True, help="Import, fetch, export and list data sets.")


@app.command("import")
@options.with_folders
def data_import(
    folders: Folders,
    path: Annotated[Path, Argument(help="Arrays, puzzles, a text, or easy-to-hard data.")],
    name: Annotated[str, Option(help="What specs call it in data_source.")],
    problem: Annotated[
        Literal["chess", "sudoku", "grid_mazes", "text"] | None,
        Option(
            case_sensitive=False,
            help="Text must be named. For the rest, the file's content decides.",
        ),
    ] = None,
    skip_bad_rows: Annotated[
        bool, Option("--skip-bad-rows", help="Count bad rows, and do not stop.")
    ] = False,
    channels: Annotated[
        Literal["first", "last"] | None, Option(help="For arrays: the inputs' axis of channels.")
    ] = None,
    tokens: Annotated[bool, Option("--tokens", help="For arrays: the inputs are tokens.")] = False,
    tolerance: Annotated[
        float | None, Option(min=0, help="For arrays: how close a real-valued answer must be.")
    ] = None,
    unscored: Annotated[int | None, Option(help="For arrays: the target to ignore.")] = None,
    classes: Annotated[
        int | None, Option(min=2, max=2**24, help="For arrays: the number of classes.")
    ] = None,
) -> None:
    """Import a folder of .npz files, Lichess puzzles, Sudoku, a text, or easy-to-hard data."""
    from dtsweep.cli.data import import_data
    from dtsweep.datasets.array_shapes import ArrayFlags

    reading = ArrayFlags(channels, tokens, unscored, classes, tolerance)
    import_data(path, name, problem, folders, skip_bad_rows=skip_bad_rows, reading=reading)


@app.command("fetch")
@options.with_folders
def data_fetch(
    folders: Folders,
    problem: Annotated[str, Argument(help="prefix_sums, mazes or chess.")],
    part: Annotated[
        list[str] | None, Option(help="For mazes. Default: train-9, test-13 and test-59.")
    ] = None,
    url: Annotated[str | None, Option(help="A mirror's folder of the archives.")] = None,
) -> None:
    """Download the official easy-to-hard data, under the name "official"."""
    from dtsweep.cli.data import fetch_data

    fetch_data(problem, part or [], url, folders)


@app.command("export")
@options.with_folders
def data_export(
    folders: Folders,
    name: Annotated[str, Argument(help="A data set's name, or `generated`.")],
    folder: Path,
    problem: Annotated[str | None, Option(help="Only this problem.")] = None,
    size: Annotated[list[int] | None, Option(min=1, help="Only this size.")] = None,
    examples: Annotated[int, Option(min=1, help="How many to generate.")] = 10_000,
) -> None:
    """Write a data set in the easy-to-hard layout."""
    from dtsweep.cli.data import export_data

    export_data(name, local_folder(folder, "FOLDER"), problem, size or [], examples, folders)


@app.command("list")
@options.with_folders
def data_list(folders: Folders, as_json: options.Json = False) -> None:
    """List the imported data sets."""
    from dtsweep.cli.data import list_data

    list_data(folders, as_json=as_json)
