"""A report's colours, order and width, from the `report` sections of its specs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from dtsweep.analysis.results import Results
from dtsweep.report.figures.line_styles import (
    COLOURS,
    DASHES,
    MOST_LABELS,
    LineStyle,
    colours_for,
    few_styles,
    shades_of,
    told_apart,
)
from dtsweep.spec.schema import Report
from dtsweep.store.sweep_records import Cell
from dtsweep.text.labels import as_plain_text
from dtsweep.text.words import assignments, show, with_sweep_name


class Appearance:
    """How a report appears. The first sweep that states a width or a scale decides it."""

    def __init__(self, sweeps: Sequence[Results], cells: Sequence[str] | None = None) -> None:
        """`cells` takes the place of `report.cells`."""
        self.sweeps = [results.sweep for results in sweeps]
        self.sections = {
            sweep.name: Report.model_validate(sweep.spec.get("report") or {})
            for sweep in self.sweeps
        }
        sections = self.sections.values()
        self.width = next((section.width for section in sections if section.width), None)
        self.xscale = next((section.xscale for section in sections if section.xscale), None)
        stated: list[Sequence[str]] = [section.formats for section in sections if section.formats]
        self.formats = stated[0] if stated else ("pdf", "svg")
        self.chosen = self._labels_of(cells)
        """The labels of the cells that the figures are to show, or none if they show all."""
        labels = (label for section in sections for label in section.labels.values())
        self.maths = {plain: label for label in labels if (plain := as_plain_text(label)) != label}
        """The labels that have maths, as they were written, by their plain text."""

    def _labels_of(self, cells: Sequence[str] | None) -> list[str]:
        if not (cells or any(section.cells for section in self.sections.values())):
            return []
        labels = []
        for sweep in self.sweeps:
            names = {*(cells or self.sections[sweep.name].cells)}
            for cell in sweep.tested_cells:
                if not names or names & {cell.arm, cell.place, cell.name, cell.label}:
                    prefix = sweep.name if len(self.sweeps) > 1 else None
                    labels.append(with_sweep_name(prefix, cell.label))
        return labels

    def place(self, results: Results, cell: Cell) -> int:
        """Return a cell's position in its sweep. Cells that `order` does not name come last."""
        order = self.sections[results.sweep.name].order
        return next((order.index(n) for n in (cell.name, cell.arm) if n in order), len(order))

    @cached_property
    def colours(self) -> dict[str, str]:
        return {label: style.colour for label, style in self.styles.items()}

    @cached_property
    def styles(self) -> dict[str, LineStyle]:
        """The style of each cell and arm, by its label.

        One axis of a grid is shown by dashes. An arm has one colour, of which any further axes take
        shades. Where there is one arm, or there are very many, those axes take the colours.
        """
        cells, stated = [], dict[str, str]()
        for sweep in self.sweeps:
            prefix = sweep.name if len(self.sweeps) > 1 else None
            colours = self.sections[sweep.name].colors
            for cell in sweep.tested_cells:
                arm, label = (
                    with_sweep_name(prefix, cell.arm_label),
                    with_sweep_name(prefix, cell.label),
                )
                cells.append((label, arm, cell))
                names = ((cell.name, label), (cell.arm, arm))
                stated |= {shown: colours[name] for name, shown in names if name in colours}
        arms = list(dict.fromkeys(arm for _, arm, _ in cells))
        by_arm = 1 < len(arms) <= len(COLOURS)
        axis, levels = _dashed_axis([cell for *_, cell in cells], by_arm)

        # Cells that agree in their arm and their undashed settings share a colour.
        keys = list(dict.fromkeys((arm, _undashed(cell, axis)) for _, arm, cell in cells))
        spare = [colour for colour in COLOURS if colour.lower() not in stated.values()]
        styles, shades = {}, colours_for(keys)
        for arm in arms:
            if by_arm or arm in stated:
                styles[arm] = LineStyle(stated.get(arm) or spare.pop(0))
                arm_keys = [key for key in keys if key[0] == arm]
                shades |= zip(arm_keys, shades_of(styles[arm].colour, len(arm_keys)), strict=True)
        for label, arm, cell in cells:
            settings = _undashed(cell, axis)
            name = settings if len(arms) == 1 else f"{arm} ({settings})".removesuffix(" ()")
            colour = stated.get(label, shades[arm, settings])
            style = LineStyle(colour, colour_name=label if cell.sample else name)
            if axis in cell.axes:
                level = show(cell.value(axis))
                dashes = DASHES[levels.index(level)]
                style = style._replace(dashes=dashes, dash_name=f"{axis}={level}")
            styles[label] = style
        of_cells = {label: styles[label] for label, _, _ in cells}
        if len(of_cells) > MOST_LABELS >= len(self.chosen):
            for label, style in zip(self.chosen, few_styles(), strict=False):
                styles[label] = style._replace(colour=stated.get(label, style.colour))
        return styles | told_apart(of_cells) if len(of_cells) <= MOST_LABELS else styles


def _undashed(cell: Cell, dashed_axis: str) -> str:
    """Describe what sets a cell apart within its arm, other than the dashed axis."""
    names = tuple(name for name in cell.varied if name != dashed_axis and name not in cell.constant)
    return assignments(cell.values(names)) + (f"#{cell.name}" if cell.sample else "")


def _dashed_axis(cells: Sequence[Cell], by_arm: bool) -> tuple[str, list[str]]:
    """Return the axis with the fewest values, and its values, if dashes are needed and suffice."""
    levels: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        for name in (name for name in cell.axes if name not in cell.constant):
            levels[name][show(cell.value(name))] = None
    few = {name: list(values) for name, values in levels.items() if 1 < len(values) <= len(DASHES)}
    needed = by_arm or (len(levels) > 1 and len(cells) > len(COLOURS))
    return min(few.items() if needed else (), key=lambda pair: len(pair[1]), default=("", []))
