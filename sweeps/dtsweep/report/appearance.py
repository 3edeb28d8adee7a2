"""The colours, order and size that a report is given, from the `report` sections of its specs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from dtsweep.analysis.tables import Results
from dtsweep.report.figures.line_styles import COLOURS, DASHES, LineStyle, colours_for, shades_of
from dtsweep.spec.schema import Report
from dtsweep.store.records import Cell
from dtsweep.text.labels import as_plain_text
from dtsweep.text.words import assignments, qualified, show


class Look:
    """The first sweep that states a width or a scale decides it."""

    def __init__(self, sweeps: Sequence[Results]) -> None:
        self.sweeps = sweeps
        self.sections = {
            each.sweep.name: Report.model_validate(each.sweep.spec.get("report") or {})
            for each in sweeps
        }
        sections = self.sections.values()
        self.width = next((each.width for each in sections if each.width), None)
        self.xscale = next((each.xscale for each in sections if each.xscale), None)
        labels = (label for each in sections for label in each.labels.values())
        self.maths = {plain: label for label in labels if (plain := as_plain_text(label)) != label}
        """The labels that have maths, as they were written, by their plain text."""

    def place(self, results: Results, cell: Cell) -> int:
        """Where a cell goes among its sweep's. Those that `order` does not name come last."""
        order = self.sections[results.sweep.name].order
        return next((order.index(n) for n in (cell.name, cell.arm) if n in order), len(order))

    @cached_property
    def colours(self) -> dict[str, str]:
        """By the labels of cells and arms.

        One axis of a grid is shown by dashes. An arm has one colour, of which any further axes take
        shades. Where there is one arm, or there are very many, those axes take the colours.
        """
        cells, given = [], dict[str, str]()
        for results in self.sweeps:
            sweep = results.sweep.name if len(self.sweeps) > 1 else None
            stated = self.sections[results.sweep.name].colors
            for cell in results.sweep.tested_cells:
                arm, label = qualified(sweep, cell.arm_label), qualified(sweep, cell.label)
                cells.append((label, arm, cell))
                pairs = ((cell.name, label), (cell.arm, arm))
                given |= {key: stated[name] for name, key in pairs if name in stated}
        arms = list(dict.fromkeys(arm for _, arm, _ in cells))
        by_arm = 1 < len(arms) <= len(COLOURS)
        axis, levels = _dashed_axis([cell for *_, cell in cells], by_arm)

        def hue_of(arm: str, cell: Cell) -> tuple[str, str]:
            rest = (name for name in cell.varied if name != axis and name not in cell.constant)
            return arm, assignments(cell.values(tuple(rest))) + f"#{cell.name}" * bool(cell.sample)

        keys = list(dict.fromkeys(hue_of(arm, cell) for _, arm, cell in cells))
        # Shades of the third colour, orange, are too like those of the first.
        order = sorted(COLOURS, key=lambda hue: hue == COLOURS[2] and len(keys) > len(arms))
        spare = (hue for hue in order if hue.lower() not in given.values())
        found = {arm: given.get(arm) or next(spare) for arm in arms if by_arm or arm in given}
        hues = colours_for(keys)
        for arm, hue in found.items():
            own = [key for key in keys if key[0] == arm]
            hues |= zip(own, shades_of(hue, len(own)), strict=True)
        for label, arm, cell in cells:
            level, key = show(cell.settings.value(axis)), hue_of(arm, cell)
            dashed = axis in cell.axes
            hue = key[1] if len(arms) == 1 else f"{arm} ({key[1]})".removesuffix(" ()")
            names = label if cell.sample else hue, f"{axis}={level}" * dashed
            found[label] = LineStyle(
                given.get(label, hues[key]), dashed and levels.index(level), names
            )
        return found


def _dashed_axis(cells: Sequence[Cell], by_arm: bool) -> tuple[str, list[str]]:
    """The axis with the fewest values, and those, if dashes are needed and can tell them apart."""
    levels: dict[str, dict[str, None]] = defaultdict(dict)
    for cell in cells:
        for name in (name for name in cell.axes if name not in cell.constant):
            levels[name][show(cell.settings.value(name))] = None
    few = {name: list(own) for name, own in levels.items() if 1 < len(own) <= len(DASHES)}
    needed = by_arm or (len(levels) > 1 and len(cells) > len(COLOURS))
    return min(few.items() if needed else (), key=lambda pair: len(pair[1]), default=("", []))
