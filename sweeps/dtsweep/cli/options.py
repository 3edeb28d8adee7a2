"""The options that many commands take."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from dtsweep.store.folders import Folders


class LoggerName(StrEnum):
    TENSORBOARD = "tensorboard"
    WANDB = "wandb"


def _specs_starting(incomplete: str) -> list[str]:
    """Completions for a spec's name. Where there are none, the shell offers files."""
    from dtsweep.spec.bundled import bundled_specs

    names = [*bundled_specs(), *map(str, Path().glob("*.y*ml"))]
    return [name for name in names if name.startswith(incomplete)]


SpecArgument = Annotated[
    str,
    typer.Argument(
        metavar="SPEC", help="A YAML file or a bundled name.", autocompletion=_specs_starting
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="K=V", help="Change a setting, or a path into the spec."),
]
NameOption = Annotated[str | None, typer.Option(metavar="SWEEP", help="Replace the spec's name.")]
OnlyOption = Annotated[list[str] | None, typer.Option(metavar="ARM", help="Only this arm.")]
AddressOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Join this Ray cluster, or `auto`.")
]
ParallelOption = Annotated[
    int | None,
    typer.Option(
        metavar="N", help="At most this many trials at once. An autoscaler is asked for them."
    ),
]
HoursOption = Annotated[
    float | None, typer.Option(metavar="H", help="Stop cleanly after this long.")
]
LogOption = Annotated[
    list[LoggerName] | None, typer.Option(case_sensitive=False, help="Log the runs there too.")
]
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
