"""Each figure and table as files for a paper: beside the page, and inside it to download."""

import base64
import itertools
import re
from collections.abc import Container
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
_TYPES |= {"png": "image/png", "md": "text/markdown"}


class Files:
    """Gathers the files while the page is rendered, and names them after their titles."""

    def __init__(self, appearance: Appearance) -> None:
        self.inches = appearance.width or WIDTH
        self._table_inches = appearance.width or latex.TEXT_WIDTH
        self._maths, self.formats = appearance.maths, appearance.formats
        self._figures, self._tables = set[str](), set[str]()
        self._contents: dict[str, bytes] = {}

    def add_figure(self, drawing: Drawing) -> dict[str, Markup]:
        """Return the SVG of each of its files, by the file's stem."""
        pictures = {}
        for draw in drawing.pages:
            self._figures.add(stem := free_stem(drawing.title, self._figures))
            files = render(draw, stem, self.inches, self._maths, "png" in self.formats)
            self._contents |= {f"{stem}.{suffix}": content for suffix, content in files.items()}
            pictures[stem] = Markup(files["svg"].decode())
        return pictures

    def add_table(self, table: Table) -> str:
        """Return the stem of its files."""
        self._tables.add(stem := free_stem(table.title, self._tables))
        texts = {name: [entry.text for entry in column] for name, column in table.columns.items()}
        numeric = list(filter(table.is_numeric, table.columns))
        tex = table.latex or latex.paper_table(texts, numeric, self._maths, self._table_inches)
        self.add_text(f"{stem}.csv", as_csv(table.frame()))
        self.add_text(f"{stem}.tex", tex)
        return stem

    def add_text(self, name: str, text: str) -> None:
        self._contents[name] = text.encode()

    def data_url(self, stem: str, suffix: str) -> str:
        content = base64.b64encode(self._contents[f"{stem}.{suffix}"]).decode()
        return f"data:{_TYPES[suffix]};base64,{content}"

    def save(self, folder: Path) -> None:
        listing, unwanted = folder / LISTING, {"pdf", "svg"} - {*self.formats}
        earlier = set(listing.read_text().split()) if listing.exists() else set()
        names = [name for name in self._contents if name.rpartition(".")[2] not in unwanted]
        for name in names:
            write(folder / name, self._contents[name])
        for file in folder.glob("*"):
            if file.name in earlier and file.name not in names:
                file.unlink(missing_ok=True)
        write(listing, "\n".join(names).encode())


def free_stem(title: str, taken: Container[str]) -> str:
    stems = (slug(title) if n == 1 else f"{slug(title)}-{n}" for n in itertools.count(1))
    return next(stem for stem in stems if stem not in taken)


def slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80] or "untitled"


def write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
