"""Each figure and table as files for a paper: beside the page, and inside it to download."""

import base64
import re
from pathlib import Path
from typing import NamedTuple

from markupsafe import Markup

from dtcore.files import replacing
from dtsweep.analysis import latex
from dtsweep.analysis.export import as_csv
from dtsweep.report.appearance import Look
from dtsweep.report.blocks import Drawing, Table
from dtsweep.report.figures.style import WIDTH, render

LISTING = ".made"
"""Names the files that the last report made, which alone may be cleared away."""
_TYPES = {"pdf": "application/pdf", "csv": "text/csv", "tex": "application/x-tex"}


class Drawn(NamedTuple):
    stem: str
    svg: Markup


class Files:
    """Gathered as the page is rendered, and named after their titles."""

    def __init__(self, look: Look) -> None:
        self.look, self.inches = look, look.width or WIDTH
        self._contents: dict[str, bytes] = {}

    def figures(self, drawing: Drawing) -> list[Drawn]:
        drawn = []
        for draw in drawing.parts:
            stem = self._stem(drawing.title, "svg")
            svg, pdf = render(draw, stem, self.inches, self.look.maths)
            self._contents |= {f"{stem}.svg": svg.encode(), f"{stem}.pdf": pdf}
            drawn.append(Drawn(stem, Markup(svg)))
        return drawn

    def table(self, table: Table) -> str:
        stem, numeric = self._stem(table.title, "csv"), [*filter(table.is_numeric, table.columns)]
        shown = {name: [entry.text for entry in own] for name, own in table.columns.items()}
        tex = latex.fitted(shown, numeric, self.look.maths, self.look.width or latex.TEXT_WIDTH)
        self._contents[f"{stem}.csv"] = as_csv(table.frame(as_shown=False)).encode()
        self._contents[f"{stem}.tex"] = tex.encode()
        return stem

    def address(self, stem: str, suffix: str) -> str:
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

    def _stem(self, title: str, suffix: str) -> str:
        stem = first = slug(title)
        number = 1
        while f"{stem}.{suffix}" in self._contents:
            stem = f"{first}-{(number := number + 1)}"
        return stem


def slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z0-9]+", title.lower()))[:80] or "untitled"


def write(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
