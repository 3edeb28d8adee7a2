"""The colours, order and size that a report is given, from the `report` sections of its specs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from matplotlib.colors import to_hex, to_rgb

from dtsweep.analysis.tables import Results
from dtsweep.report.figures import COLOURS, colours_for
from dtsweep.spec.schema import Report
from dtsweep.store.records import Cell
from dtsweep.typeset import as_plain_text
from dtsweep.words import qualified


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
        """By the labels of cells and arms. Where arms have several cells, those get its shades."""
        arms: dict[str, list[str]] = defaultdict(list)
        given: dict[str, str] = {}
        for results in self.sweeps:
            sweep = results.sweep.name if len(self.sweeps) > 1 else None
            stated = self.sections[results.sweep.name].colors
            for cell in results.sweep.tested_cells:
                arm = qualified(sweep, dict(cell.labels).get(cell.arm, cell.arm))
                arms[arm].append(label := qualified(sweep, cell.label))
                pairs = ((cell.name, label), (cell.arm, arm))
                given |= {key: stated[name] for name, key in pairs if name in stated}
        if not 1 < len(arms) <= len(COLOURS):
            found = colours_for([label for own in arms.values() for label in own])
            hues = {arm: given[arm] for arm in arms if arm in given}
        else:
            found, hues = {}, dict(zip(arms, COLOURS, strict=False))
            spare = (hue for hue in COLOURS if hue.lower() not in given.values())
            hues = {a: given.get(a) or (next(spare) if given else hues[a]) for a in arms}
        for arm, hue in hues.items():
            found |= {arm: hue} | dict(zip(arms[arm], _shades(hue, len(arms[arm])), strict=True))
        return found | given


def _shades(hue: str, count: int) -> list[str]:
    """From lighter to darker."""
    if count == 1:
        return [hue]
    base = np.array(to_rgb(hue))
    shifts = np.linspace(0.45, -0.35, count)
    return [to_hex(tuple(base + abs(by) * ((by > 0) - base))) for by in shifts]
