"""The commands that look after the store."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from dtsweep.cli import options
from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError
from dtsweep.text.terminal import out
from dtsweep.text.words import byte_size, counted

app = Typer()


@app.command()
@options.with_folders
def sweeps(folders: Folders, as_json: options.Json = False) -> None:
    """List the stored sweeps, with their states and sizes."""
    from dtsweep.cli.sweeps import show_sweeps

    show_sweeps(folders, as_json=as_json)


@app.command()
@options.with_folders
def remove(
    folders: Folders,
    sweep: str,
    delete: Annotated[
        bool, Option("--delete", help="Also delete for good the runs that no other sweep uses.")
    ] = False,
) -> None:
    """Forget a sweep, or an earlier version of one."""
    from dtsweep.cli.sweeps import remove_sweep

    remove_sweep(sweep, folders, delete=delete)


@app.command()
@options.with_folders
def clean(
    folders: Folders,
    delete: Annotated[bool, Option("--delete", help="Delete them, for good.")] = False,
    earlier: Annotated[
        bool, Option("--earlier", help="Include the runs of earlier versions of a sweep.")
    ] = False,
    optimizers: Annotated[
        bool, Option("--optimizers", help="Clean finished runs' optimizer states instead.")
    ] = False,
) -> None:
    """List the runs that no sweep refers to, with their size."""
    from dtsweep.cli.clean import clean_store

    clean_store(folders, earlier=earlier, optimizers=optimizers, delete=delete)


@app.command()
@options.with_folders
def pack(
    folders: Folders,
    sweep: str,
    file: Annotated[Path, Argument(metavar="FILE.zip")],
    include: Annotated[
        list[str] | None, Option(metavar="NAME", help="Also send this file or withheld setting.")
    ] = None,
) -> None:
    """Put a sweep in one file, with its runs, their ancestors, its spec and your code."""
    from dtsweep.store import pack
    from dtsweep.store.store import Store

    if file.suffix.lower() != ".zip":
        raise UserError(f"{file} does not end in .zip. Name the file that is to be written.")
    packed = pack.pack(sweep, Store(folders.results), file, include or ())
    out.print(
        f"Packed {counted(packed.runs, 'run')} into {file} ({byte_size(file.stat().st_size)})."
    )
    for name in packed.files_left_out:
        out.print(f"  Left out: the file {name}, which your code read.", style="yellow")
    for name in packed.settings_left_out:
        out.print(f"  Left out: the value of {name}, which --set gave.", style="yellow")
    if packed.files_left_out or packed.settings_left_out:
        out.print(
            "Reports need none of that, but loading a net may. To send one, add --include NAME."
        )
    out.print("Whoever gets it adds it to their store with `dtsweep merge`.")


@app.command()
@options.with_folders
def verify(
    folders: Folders,
    sweep: str,
    examples: Annotated[
        int | None, Option(min=1, metavar="N", help="Check only this many of each test.")
    ] = None,
) -> None:
    """Make a sweep's tests again from its weights, and name each score that differs."""
    from dtsweep.cli.verify import verify_sweep

    raise Exit(verify_sweep(sweep, examples, folders))


@app.command()
@options.with_folders
def merge(
    folders: Folders, stores: Annotated[list[Path], Argument(metavar="STORE_OR_ZIP...")]
) -> None:
    """Bring the sweeps and runs of other results folders, or of packed files, into this one."""
    from dtsweep.cli.merge import merge_stores

    raise Exit(merge_stores(stores, folders))
