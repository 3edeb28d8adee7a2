"""The options that many commands take."""

from pathlib import Path
from typing import Annotated

import typer


def _folder(name: str, holds: str) -> object:
    return typer.Option(
        f"--{name}", envvar=f"DTSWEEP_{name.upper()}", metavar="DIR", help=f"The folder of {holds}."
    )


ResultsOption = Annotated[Path, _folder("results", "runs and sweeps")]
ReportsOption = Annotated[Path, _folder("reports", "reports")]
DataOption = Annotated[Path, _folder("data", "data sets")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]
RESULTS, REPORTS, DATA = Path("results"), Path("reports"), Path("data")
