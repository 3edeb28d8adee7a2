"""The JSON that the page's scripts draw from: each chart, and the cells to choose among."""

from typing import Any

from dtsweep.report.figures.chart import MARKS, Chart
from dtsweep.report.figures.line_styles import MOST_LABELS, few_styles
from dtsweep.report.figures.side_by_side import GAP, MOVED_MARKS, WIDEST_BUNDLE
from dtsweep.report.report_data import ReportData
from dtsweep.text.words import show, with_sweep_name

STROKE_COLUMNS = ["subplot", "label", "mark", "name", "seed"]
STYLE = {
    "marks": {name: mark._asdict() for name, mark in MARKS.items()},
    "backToFront": list(MARKS),
    "few": [{"colour": style.colour, "dashes": style.dashes} for style in few_styles()],
    "sideBySide": {"marks": MOVED_MARKS, "gap": GAP, "widest": WIDEST_BUNDLE},
    "mostLabels": MOST_LABELS,
}


def chart(chart: Chart) -> dict[str, Any]:
    """To save room, the table's rows are gathered by stroke."""
    strokes = chart.table.drop_duplicates("stroke")[STROKE_COLUMNS].to_dict("records")
    x, y, text = (chart.table[name].to_numpy() for name in ("x", "y", "text"))
    for stroke, rows in zip(strokes, chart.table.groupby("stroke").indices.values(), strict=True):
        stroke["x"] = x[rows].tolist()
        stroke["y"] = [float(f"{value:.6g}") for value in y[rows].tolist()]
        stroke["text"] = text[rows].tolist() if text[rows[0]] else []
    labels = [{"label": label, **style._asdict()} for label, style in chart.styles.items()]
    return {"strokes": strokes, "plots": list(map(vars, chart.plots)), "labels": labels}


def cells(report: ReportData) -> dict[str, Any]:
    """Give each cell's value on every axis, the ranking, and the cells that are shown at first."""
    points = {}
    for results in report.sweeps:
        axes = list(dict.fromkeys(axis for cell in results.sweep.cells for axis in cell.axes))
        for cell in results.sweep.tested_cells:
            point = {"sweep": results.sweep.name, "arm": cell.arm_label}
            point |= {axis: show(cell.value(axis)) for axis in axes}
            points[with_sweep_name(report.label_prefix(results), cell.label)] = point
    ranking = sorted(report.cells, key=report.rank)
    likely_baseline = list(report.cells)[:1]
    first = ranking if len(ranking) <= MOST_LABELS else ranking[:5] + likely_baseline
    stated = {c for section in report.appearance.sections.values() for c in section.colors.values()}
    return {
        "points": [[label, points[label]] for label in report.cells],
        "ranking": ranking,
        "first": report.appearance.chosen or first,
        "statedColours": [n for n in report.cells if report.appearance.colours[n] in stated],
    }
