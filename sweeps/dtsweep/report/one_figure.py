"""One of a report's figures as a matplotlib figure, for `api.figure`."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dtsweep.analysis.results import Results
from dtsweep.report.blocks import Drawing
from dtsweep.report.figures.draw import draw_into
from dtsweep.report.figures.style import WIDTH, laid_out
from dtsweep.report.files import free_stem
from dtsweep.report.report_data import ReportData
from dtsweep.report.sections import Sections
from dtsweep.text.errors import UserError, suggest


def one_figure(
    results: Results, name: str, cells: Sequence[str] | None, ax: Axes | Sequence[Axes] | None
) -> Figure:
    known = [
        name for cell in results.sweep.tested_cells for name in (cell.arm, cell.name, cell.label)
    ]
    for cell in (cell for cell in cells or () if cell not in known):
        raise UserError(f'cells: "{cell}" is no arm or cell. {suggest(cell, known)}')
    report = ReportData([results], cells)
    pages: dict[str, tuple[Drawing, Callable[[], Figure]]] = {}
    for section in Sections(report):
        for drawing in (block for block in section.blocks if isinstance(block, Drawing)):
            for draw in drawing.pages:
                pages[free_stem(drawing.title, pages)] = drawing, draw
    if name not in pages:
        raise UserError(f'There is no figure "{name}". {suggest(name, pages)}')
    drawing, draw = pages[name]
    if ax is not None:
        all_axes = np.ravel(np.array(ax, dtype=object)).tolist()
        if drawing.chart is None:
            raise UserError(f'"{name}" makes its own axes, with a colour bar. Leave out `ax`.')
        if len(all_axes) != len(drawing.chart.plots):
            raise UserError(f'"{name}" has {len(drawing.chart.plots)} plots. Give `ax` as many.')
        draw = partial(draw_into, drawing.chart.only(drawing.labels), all_axes)
    inches, maths = report.appearance.width or WIDTH, report.appearance.maths
    with laid_out(draw, name, inches, maths, is_ours=ax is None) as figure:
        return figure
