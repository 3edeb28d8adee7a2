"""Writing the page, and beside it each figure and table as files for a paper."""

import re
from collections.abc import Sequence
from pathlib import Path

import jinja2
from markupsafe import Markup

import dtsweep
from dtcore.files import replacing
from dtsweep.analysis.export import as_csv, as_latex
from dtsweep.analysis.tables import Results
from dtsweep.report.answer import answer
from dtsweep.report.blocks import Drawing, Table
from dtsweep.report.figures import render
from dtsweep.report.notes import notes
from dtsweep.report.sections import Sections
from dtsweep.report.subject import Subject
from dtsweep.store.status import tally
from dtsweep.store.store import now
from dtsweep.words import counted

LISTING = ".made"
"""Names the files that the last report made, which alone may be cleared away."""


def write_report(sweeps: Sequence[Results], folder: Path) -> Path:
    name, subject, files = sweeps[0].sweep.name, Subject(sweeps), _Files()
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "kind": lambda block: type(block).__name__}
    page = environment.get_template("report.html").render(
        sweeps=sweeps,
        answer=answer(subject),
        sections=list(Sections(subject)),
        files=files,
        folder=f"{name}_files",
        notes=notes,
        tally=tally,
        version=dtsweep.__version__,
        made=now(),
    )
    _write(path := folder / f"{name}.html", page.encode())
    files.save(folder / f"{name}_files")
    return path


class _Files:
    """Gathered as the page is rendered, and named after their titles."""

    def __init__(self) -> None:
        self._contents: dict[str, bytes] = {}

    def figure(self, drawing: Drawing) -> tuple[str, Markup]:
        stem = self._stem(drawing.title, "svg")
        svg, pdf = render(drawing.draw, stem)
        self._contents |= {f"{stem}.svg": svg.encode(), f"{stem}.pdf": pdf}
        return stem, Markup(svg)

    def table(self, table: Table) -> str:
        stem, numeric = (
            self._stem(table.title, "csv"),
            list(filter(table.is_numeric, table.columns)),
        )
        self._contents[f"{stem}.csv"] = as_csv(table.frame(as_shown=False)).encode()
        self._contents[f"{stem}.tex"] = as_latex(table.frame(as_shown=True), numeric).encode()
        return stem

    def save(self, folder: Path) -> None:
        listing = folder / LISTING
        earlier = set(listing.read_text().split()) if listing.exists() else set()
        for name, content in self._contents.items():
            _write(folder / name, content)
        for stale in (
            file for file in folder.glob("*") if file.name in earlier - set(self._contents)
        ):
            stale.unlink(missing_ok=True)
        _write(listing, "\n".join(self._contents).encode())

    def _stem(self, title: str, suffix: str) -> str:
        stem = first = "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80] or "untitled"
        number = 1
        while f"{stem}.{suffix}" in self._contents:
            stem = f"{first}-{(number := number + 1)}"
        return stem


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
