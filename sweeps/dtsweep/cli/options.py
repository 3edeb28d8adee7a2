"""The options that many commands take."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dtsweep.store.folders import Folders

JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
_HOLDS = {"results": "runs and sweeps", "reports": "reports", "data": "data sets"}


def with_folders(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options --results, --reports and --data, as its first argument."""

    @functools.wraps(command)
    def wrapped(results: Path, reports: Path, data: Path, **others: Any) -> None:
        command(Folders.at(results, reports, data), **others)

    _, *parameters = inspect.signature(command).parameters.values()
    for name, holds in _HOLDS.items():
        variable, meaning = f"DTSWEEP_{name.upper()}", f"The folder of {holds}."
        option = typer.Option(name, f"--{name}", envvar=variable, metavar="DIR", help=meaning)
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=option, annotation=Path))
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return wrapped
