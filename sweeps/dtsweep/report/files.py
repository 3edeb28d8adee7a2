"""Each figure and table as files for a paper: beside the page, and inside it to download."""

import base64
import itertools
import re
from pathlib import Path

from markupsafe import Markup

from dtcore.files import atomic_write
from dtsweep.analysis import latex
from dtsweep.analysis.export import as_csv
from dtsweep.report.appearance import Appearance
from dtsweep.report.blocks import Drawing, Table
from dtsweep.report.figures.style import WIDTH, render

LISTING = ".made"
"""This file lists what the last report made. Nothing else is ever deleted."""
_TYPES = {"pdf": "application/pdf", "csv": "text/csv", "tex": "application/x-tex"}


class Files:
    """Gathers the files while the page is rendered, and names them after their titles."""

    def __init__(self, appearance: Appearance) -> None:
        self.inches = appearance.width or WIDTH
        self._table_inches = appearance.width or latex.TEXT_WIDTH
        self._maths = appearance.maths
        self._contents: dict[str, bytes] = {}

    def add_figure(self, drawing: Drawing) -> dict[str, Markup]:
        """Return the SVG of each of its files, by the file's stem."""
        pictures = {}
        for draw in drawing.pages:
            stem = self._free_stem(drawing.title, "svg")
            svg, pdf = render(draw, stem, self.inches, self._maths)
            self._contents |= {f"{stem}.svg": svg.encode(), f"{stem}.pdf": pdf}
            pictures[stem] = Markup(svg)
        return pictures

    def add_table(self, table: Table) -> str:
        """Return the stem of its files."""
        stem = self._free_stem(table.title, "csv")
        texts = {name: [entry.text for entry in column] for name, column in table.columns.items()}
        numeric = list(filter(table.is_numeric, table.columns))
        tex = latex.paper_table(texts, numeric, self._maths, self._table_inches)
        self._contents[f"{stem}.csv"] = as_csv(table.frame()).encode()
        self._contents[f"{stem}.tex"] = tex.encode()
        return stem

    def data_url(self, stem: str, suffix: str) -> str:
        content = base64.b64encode(self._contents[f"{stem}.{suffix}"]).decode()
        return f"data:{_TYPES[suffix]};base64,{content}"

    def save(self, folder: Path) -> None:
        listing = folder / LISTING
        earlier = set(listing.read_text().split()) if listing.exists() else set()
        for name, content in self._contents.items():
            write(folder / name, content)
        for file in folder.glob("*"):
            if file.name in earlier and file.name not in self._contents:
                file.unlink(missing_ok=True)
        write(listing, "\n".join(self._contents).encode())

    def _free_stem(self, title: str, suffix: str) -> str:
        stems = (slug(title) if n == 1 else f"{slug(title)}-{n}" for n in itertools.count(1))
        return next(stem for stem in stems if f"{stem}.{suffix}" not in self._contents)


def slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80] or "untitled"


def write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
