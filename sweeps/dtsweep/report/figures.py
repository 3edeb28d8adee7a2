"""What all figures share: their style, their colours and their files."""

import io
import re
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import seaborn
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#D55E00", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#000000", "#8C6D31")
GREY = "#5b6575"
WIDTH = 9
"""In inches."""


@contextmanager
def styled() -> Iterator[None]:
    """Figures are both made and saved inside this. Labels are the user's text, and never maths."""
    style = seaborn.axes_style("ticks") | seaborn.plotting_context("paper", font_scale=1.15)
    fixed = {
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "figure.constrained_layout.use": True,
        "legend.frameon": False,
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "text.parse_math": False,
    }
    with matplotlib.rc_context(style | fixed):
        yield


def as_svg(figure: Figure, name: str) -> str:
    """For a page that holds several, each of another `name`."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.hashsalt": name}):
        metadata = dict.fromkeys(("Date", "Creator", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=metadata)
    svg = text.getvalue()
    # Matplotlib numbers its groups from 1 in every figure.
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def wrapped(label: str, width: int) -> str:
    return textwrap.fill(label, width, max_lines=3, placeholder="...")
