"""What all figures share: their style, their colours and their files."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import matplotlib
import numpy as np
import seaborn
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#8C6D31")
GREY = "#5b6575"
WIDTH = 9
"""In inches."""
_SVG_METADATA = ("Date", "Creator", "Format", "Type")
_NEEDLESS = re.compile(r"(?<=\.\d\d)\d+|\n")


class Rendered(NamedTuple):
    svg: str
    pdf: bytes


@contextmanager
def _styled(name: str) -> Iterator[None]:
    style = seaborn.axes_style("ticks") | seaborn.plotting_context("paper", font_scale=1.15)
    fixed = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": name,
        "text.parse_math": False,  # Labels are the user's text.
    }
    with matplotlib.rc_context(style | fixed):
        yield


def colours_for(labels: Sequence[str]) -> dict[str, str]:
    """A colour for each label. Very many run from purple to green, which suits a grid."""
    if len(labels) <= len(COLOURS):
        return dict(zip(labels, COLOURS, strict=False))
    shades = matplotlib.colormaps["viridis"](np.linspace(0, 0.85, len(labels)))
    return dict(zip(labels, map(matplotlib.colors.to_hex, shades), strict=True))


def render(draw: Callable[[], Figure], name: str) -> Rendered:
    """Draw a figure as SVG and PDF. `name` keeps its ids apart from other figures' on the page."""
    svg, pdf = io.StringIO(), io.BytesIO()
    with _styled(name), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has more fonts.
        figure = draw()
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(_SVG_METADATA))
        figure.set_layout_engine(None)  # It is laid out.
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    text = svg.getvalue()
    text = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])  # Each numbers them from 1.
    text = re.sub(r' d="[^"]*"', lambda path: _NEEDLESS.sub("", path[0]), text)
    return Rendered(text, pdf.getvalue())


def wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="...")
