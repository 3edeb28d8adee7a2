"""Writing the page: one file, with its scripts, its data and its downloads inside."""

import base64
import gzip
import json
import time
from collections.abc import Sequence
from functools import cache
from importlib import resources
from pathlib import Path

import jinja2
from markupsafe import Markup

import dtsweep
from dtsweep.analysis.results import Results
from dtsweep.report import methods, page_data
from dtsweep.report.files import Files, slug, write
from dtsweep.report.opening.notes import notes
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.privacy import for_sharing, without_home
from dtsweep.report.report_data import ReportData
from dtsweep.report.sections import Sections
from dtsweep.store.scores import SIGNIFICANCE
from dtsweep.store.status import count_states
from dtsweep.store.store import now
from dtsweep.text.words import counted

EDITION = "edition.js"
"""Tells an open page that there is a newer one. A page on disk can load scripts, but not data."""


def write_report(
    sweeps: Sequence[Results], folder: Path, name: str | None = None, *, is_watched: bool = False
) -> Path:
    """Once a report has been watched, an open page reloads itself whenever it is written again."""
    sweeps = list(map(for_sharing, sweeps))
    name = name or sweeps[0].sweep.name
    report = ReportData(sweeps)
    edition = str(time.time_ns())
    files, beside = Files(report.appearance), folder / f"{name}_files"
    follows = is_watched or (beside / EDITION).exists()
    appendix = methods.appendix(report)
    files.add_text("methods.md", methods.as_markdown(appendix))
    files.add_text("methods.tex", methods.as_latex(appendix, report.appearance.maths))
    page = _template().render(
        sweeps=sweeps,
        answer=opening_of(report),
        sections=list(Sections(report)),
        cells=page_data.cells(report),
        chart=page_data.chart,
        style=page_data.STYLE,
        plotly=_plotly(),
        files=files,
        folder=beside.name,
        follows=follows and {"edition": edition, "file": EDITION},
        notes=notes,
        count_states=count_states,
        version=dtsweep.__version__,
        made=now(),
        has_ended=report.has_ended,
        significance=SIGNIFICANCE,
    )
    write(path := folder / f"{name}.html", page.encode())
    files.save(beside)
    if follows:
        write(beside / EDITION, f'window.latestEdition = "{edition}";\n'.encode())
    return path


def note_watcher(page: Path, seconds: float) -> None:
    """Tell an open page for how much longer it may say that it follows the results."""
    file = page.with_name(f"{page.stem}_files") / EDITION
    edition = file.read_text().partition("\n")[0]
    write(
        file, f"{edition}\nwindow.watchedUntil = {1000 * (time.time() + seconds):.0f};\n".encode()
    )


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("web")),
        autoescape=True,
        finalize=lambda value: without_home(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "kind": lambda block: type(block).__name__,
        "slug": slug,
        "packed": lambda data: _packed(json.dumps(data, separators=(",", ":")).encode()),
    }
    return environment.get_template("report.html")


def _packed(content: bytes) -> Markup:
    return Markup(base64.b64encode(gzip.compress(content, 6, mtime=0)).decode())


@cache
def _plotly() -> Markup:
    return _packed(resources.files("plotly").joinpath("package_data/plotly.min.js").read_bytes())
