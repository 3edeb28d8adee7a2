"""The arguments and options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from dtsweep.store.folders import Folders
from dtsweep.text.errors import UserError
from dtsweep.text.words import NAME_RULE, is_plain_name


class LoggerName(StrEnum):
    TENSORBOARD = "tensorboard"
    WANDB = "wandb"


def _complete_spec(prefix: str) -> list[str]:
    """Return completions for a spec's name. If there are none, the shell offers files."""
    from dtsweep.spec.bundled import bundled_specs

    names = [*bundled_specs(), *map(str, Path().glob("*.y*ml"))]
    return [name for name in names if name.startswith(prefix)]


Spec = Annotated[
    str,
    Argument(metavar="SPEC", help="A YAML file or a bundled name.", autocompletion=_complete_spec),
]
Sets = Annotated[
    list[str] | None,
    Option("--set", metavar="K=V", help="Change a setting, or a path into the spec."),
]
Name = Annotated[str | None, Option(metavar="SWEEP", help="Replace the spec's name.")]
Only = Annotated[list[str] | None, Option(metavar="ARM", help="Only this arm.")]
Address = Annotated[
    str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster, or `auto`.")
]
Parallel = Annotated[
    int | None,
    Option(metavar="N", help="At most this many trials at once. An autoscaler is asked for them."),
]
MaxHours = Annotated[float | None, Option(metavar="H", help="Stop cleanly after this long.")]
Log = Annotated[list[LoggerName] | None, Option(case_sensitive=False, help="Log runs there too.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
_FOLDER_CONTENTS = {"results": "runs and sweeps", "reports": "reports", "data": "data sets"}


def with_folders(command: Callable[..., None]) -> Callable[..., None]:
    """Add --results, --reports and --data to a command, which gets them as its first argument."""

    @functools.wraps(command)
    def wrapped(results: Path, reports: Path, data: Path, **others: Any) -> None:
        command(Folders.at(results, reports, data), **others)

    _, *parameters = inspect.signature(command).parameters.values()
    for name, contents in _FOLDER_CONTENTS.items():
        variable, meaning = f"DTSWEEP_{name.upper()}", f"The folder of {contents}."
        option = Option(name, f"--{name}", envvar=variable, metavar="DIR", help=meaning)
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(inspect.Parameter(name, kind, default=option, annotation=Path))
    wrapped.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return wrapped


def check_name(name: str | None) -> None:
    if name is not None and not is_plain_name(name):
        raise UserError(f'--name "{name}" is not a plain file name. {NAME_RULE}')
