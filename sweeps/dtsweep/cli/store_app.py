"""The commands that look after the store, and their options."""

from pathlib import Path
from typing import Annotated

import typer

from dtsweep.cli.options import JsonOption, with_folders
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out
from dtsweep.text.words import counted, size

store_app = typer.Typer()


@store_app.command()
@with_folders
def sweeps(folders: Folders, as_json: JsonOption = False) -> None:
    """List the stored sweeps, with their states and sizes."""
    from dtsweep.cli.sweeps import show_sweeps
    from dtsweep.store.store import Store

    show_sweeps(Store(folders.results), as_json=as_json)


@store_app.command()
@with_folders
def remove(
    folders: Folders,
    sweep: str,
    delete: Annotated[
        bool, typer.Option("--delete", help="Also delete the runs that only it has, for good.")
    ] = False,
) -> None:
    """Forget a sweep, or an earlier version of one."""
    from dtsweep.cli.sweeps import remove_sweep
    from dtsweep.store.store import Store

    remove_sweep(sweep, Store(folders.results), folders.flags(), delete=delete)


@store_app.command()
@with_folders
def clean(
    folders: Folders,
    delete: Annotated[bool, typer.Option("--delete", help="Delete them, for good.")] = False,
    earlier: Annotated[
        bool, typer.Option("--earlier", help="Also those of earlier versions of a sweep.")
    ] = False,
    optimizers: Annotated[
        bool,
        typer.Option("--optimizers", help="In place of runs: finished runs' optimizer states."),
    ] = False,
) -> None:
    """List the runs that no sweep refers to, with their size."""
    from dtsweep.cli.clean import clean_store
    from dtsweep.store.store import Store

    clean_store(Store(folders.results), earlier=earlier, optimizers=optimizers, delete=delete)


@store_app.command()
@with_folders
def pack(
    folders: Folders,
    sweep: str,
    file: Annotated[Path, typer.Argument(metavar="FILE.zip")],
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also send this file, or this withheld setting."),
    ] = None,
) -> None:
    """Put a sweep in one file, with its runs, their ancestors and your code."""
    from dtsweep.store import pack
    from dtsweep.store.store import Store

    if file.suffix.lower() != ".zip":
        raise UserError(f"{file} does not end in .zip. Name the file that is to be written.")
    packed = pack.pack(sweep, Store(folders.results), file, include or ())
    out.print(f"Packed {counted(packed.runs, 'run')} into {file} ({size(file.stat().st_size)}).")
    left_out = [f"the file {name}, which your code read" for name in packed.files_left_out]
    left_out += [f"the value of {name}, which --set gave" for name in packed.settings_left_out]
    for each in left_out:
        out.print(f"  Left out: {each}.", style="yellow")
    if left_out:
        out.print(
            "Reports need none of that, but loading a net may. To send one, add --include NAME."
        )
    out.print("Whoever gets it adds it to their store with `dtsweep merge`.")


@store_app.command()
@with_folders
def merge(
    folders: Folders, stores: Annotated[list[Path], typer.Argument(metavar="STORE_OR_ZIP...")]
) -> None:
    """Bring the sweeps and runs of other results folders, or of packed files, into this one."""
    from dtsweep.cli.merge import merge_stores
    from dtsweep.store.store import Store

    raise typer.Exit(merge_stores(stores, Store(folders.results)))
