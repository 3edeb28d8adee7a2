"""What all figures share: their style and their files."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from dtsweep.text.labels import restored

WIDTH = 6.5
"""In inches, unless the spec says. Text has 7 or 8 points at any width."""
CHARACTERS_AN_INCH = 15
_SVG_METADATA = ("Date", "Creator", "Format", "Type")
_NEEDLESS = re.compile(r"(?<=\.\d\d)\d+|\n")


class Rendered(NamedTuple):
    svg: str
    pdf: bytes


@contextmanager
def _styled(name: str, inches: float) -> Iterator[None]:
    style: dict[Any, Any] = {
        **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor"), ".15"),
        **dict.fromkeys(("xtick.color", "ytick.color"), ".15"),
        **dict.fromkeys(("axes.linewidth", "xtick.major.width", "ytick.major.width"), 1),
        **dict.fromkeys(("patch.linewidth", "xtick.minor.width", "ytick.minor.width"), 0.8),
        "axes.axisbelow": True,
        "font.sans-serif": ["Arial", "DejaVu Sans", "Liberation Sans", "sans-serif"],
        "lines.linewidth": 1.2,
        "lines.markersize": 4.8,
        "lines.solid_capstyle": "round",
        "patch.edgecolor": "w",
        "patch.force_edgecolor": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "figure.figsize": (inches, 3),
        "legend.frameon": False,
        "legend.handlelength": 2.6,
        "legend.columnspacing": 1.2,
        **dict.fromkeys(("font.size", "axes.labelsize", "axes.titlesize"), 8),
        **dict.fromkeys(("xtick.labelsize", "ytick.labelsize"), 7),
        **dict.fromkeys(("legend.fontsize", "legend.title_fontsize"), 7),
        **dict.fromkeys(("xtick.major.size", "ytick.major.size"), 3),
        "pdf.fonttype": 42,
        "svg.fonttype": "none",
        "svg.hashsalt": name,
        "text.parse_math": False,  # Labels are the user's text.
    }
    with matplotlib.rc_context(style):
        yield


def width() -> float:
    """That of the figure which is being drawn."""
    return float(matplotlib.rcParams["figure.figsize"][0])


def characters(share: float = 1) -> int:
    """How many fit in this share of the width."""
    return int(CHARACTERS_AN_INCH * width() * share)


@contextmanager
def laid_out(
    draw: Callable[[], Figure], name: str, inches: float, maths: Mapping[str, str]
) -> Iterator[Figure]:
    """The figure as it is saved. `name` keeps its ids apart from other figures' on the page."""
    with _styled(name, inches), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The browser has more fonts.
        figure = draw()
        FigureCanvasAgg(figure)
        for label in figure.findobj(Text) if maths else ():
            if (written := restored(label.get_text(), maths)) != restored(label.get_text(), {}):
                label.set(text=written, parse_math=True)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        for axes in figure.axes:
            for axis in (axes.xaxis, axes.yaxis):
                _thin(tick_labels(axis))
            _thin(axes.texts)
        yield figure


def tick_labels(axis: Axis) -> list[Text]:
    """Those that are in view: the major ones, from the last, and then the minor."""
    (low, high), along = sorted(axis.get_view_interval()), axis.axis_name == "y"  # type: ignore[attr-defined]
    labels = [*axis.get_majorticklabels()[::-1], *axis.get_minorticklabels()]
    return [each for each in labels if low <= each.get_position()[along] <= high]


def _thin(labels: Sequence[Text]) -> None:
    """Hide each label that would touch an earlier one."""
    kept: list[Bbox] = []
    for label in (each for each in labels if each.get_visible() and each.get_text()):
        box = label.get_window_extent().expanded(1, 0.8).padded(3, 0)
        label.set_visible(not any(map(box.overlaps, kept)))
        kept += [box] * label.get_visible()


def render(
    draw: Callable[[], Figure], name: str, inches: float, maths: Mapping[str, str]
) -> Rendered:
    svg = io.StringIO()
    with laid_out(draw, name, inches, maths) as figure:
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(_SVG_METADATA))
        pdf = as_pdf(figure)
    text = svg.getvalue()
    text = re.sub(r'<g id="[^"]*"', "<g", text[text.index("<svg") :])  # Each numbers them from 1.
    text = re.sub(r' d="[^"]*"', lambda path: _NEEDLESS.sub("", path[0]), text)
    return Rendered(text, pdf)


def as_pdf(figure: Figure) -> bytes:
    figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
    return pdf.getvalue()
