"""The style that all figures for a paper share, and saving them as SVG and PDF."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from dtsweep.report.figures.font import FAMILY, add_font
from dtsweep.text.labels import restored

WIDTH = 6.5
"""In inches, unless the spec gives one. Text has 7 or 8 points at any width."""
PNG_DPI = 300
CHARACTERS_AN_INCH = 15
LINE_INCHES = 0.125
"""The height of a line of text."""
INK = "#262626"
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("figure.facecolor", "axes.facecolor"), "white"),
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 1),
    **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 7),
    **dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), 7),
    **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 3),
    **dict.fromkeys(("xtick.minor.size", "ytick.minor.size"), 2),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.axisbelow": True,
    "axes.grid": False,
    "axes.titlelocation": "left",
    "font.family": [FAMILY, "sans-serif"],
    "font.sans-serif": ["Arial", "DejaVu Sans"],
    "lines.solid_capstyle": "round",
    "legend.handlelength": 2.6,
    "legend.columnspacing": 1.2,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "text.parse_math": False,  # Labels are the user's text.
}
_SVG_METADATA = ("Date", "Creator", "Format", "Type")
_NEEDLESS_DIGITS = re.compile(r"(?<=\.\d\d)\d+|\n")


def width() -> float:
    """Return the width, in inches, of the figure that is being drawn."""
    return float(matplotlib.rcParams["figure.figsize"][0])


def characters(share: float = 1) -> int:
    """Return how many characters fit in this share of the figure's width."""
    return int(CHARACTERS_AN_INCH * width() * share)


@contextmanager
def laid_out(
    draw: Callable[[], Figure],
    name: str,
    inches: float,
    maths: Mapping[str, str],
    is_ours: bool = True,
) -> Iterator[Figure]:
    """Yield the figure as it is saved. `name` keeps its SVG ids apart from other figures'.

    A figure that is not ours keeps its canvas and its layout.
    """
    add_font()
    style: Any = _STYLE | {"figure.figsize": (inches, 3), "svg.hashsalt": name}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has more fonts.
        figure = draw()
        for label in figure.findobj(Text) if maths else ():
            if (written := restored(label.get_text(), maths)) != restored(label.get_text(), {}):
                label.set(text=written, parse_math=True)
        if not is_ours:
            yield figure
            return
        FigureCanvasAgg(figure)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        for axes in figure.axes:
            for labels in (tick_labels(axes.xaxis), tick_labels(axes.yaxis), axes.texts):
                _hide_overlaps(labels)
        yield figure


def tick_labels(axis: Axis) -> list[Text]:
    """Return the tick labels in view: the major ones from the last, and then the minor ones."""
    low, high = sorted(axis.get_view_interval())
    coordinate = 0 if axis is axis.axes.xaxis else 1
    labels = [*axis.get_majorticklabels()[::-1], *axis.get_minorticklabels()]
    return [label for label in labels if low <= label.get_position()[coordinate] <= high]


def _hide_overlaps(labels: Sequence[Text]) -> None:
    """Hide each label that would touch an earlier one."""
    taken: list[Bbox] = []
    for label in labels:
        if label.get_visible() and label.get_text():
            box = label.get_window_extent().expanded(1, 0.8).padded(3, 0)
            if any(map(box.overlaps, taken)):
                label.set_visible(False)
            else:
                taken.append(box)


def render(
    draw: Callable[[], Figure], name: str, inches: float, maths: Mapping[str, str], png: bool
) -> dict[str, bytes]:
    """Return the figure's files by their suffix: an SVG, a PDF, and a PNG if it is wanted."""
    svg = io.StringIO()
    with laid_out(draw, name, inches, maths) as figure:
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(_SVG_METADATA))
        files = {"pdf": as_pdf(figure)}
        if png:
            figure.savefig(picture := io.BytesIO(), format="png", dpi=PNG_DPI)
            files["png"] = picture.getvalue()
    text = svg.getvalue()
    text = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])  # Ids repeat across figures.
    text = re.sub(r' d="[^"]*"', lambda path: _NEEDLESS_DIGITS.sub("", path[0]), text)
    return files | {"svg": text.encode()}


def as_pdf(figure: Figure) -> bytes:
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return pdf.getvalue()
