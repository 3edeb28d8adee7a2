"""Putting the page together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup

import dtsweep
from dtcore.files import replacing
from dtcore.problems import PROBLEMS
from dtsweep import words
from dtsweep.report.curves import COLOURS, curve_data, draw_curves
from dtsweep.report.notes import notes
from dtsweep.status import tally
from dtsweep.store import now
from dtsweep.tables import Group, Results

MOST_CELLS_DRAWN = 64
"""Drawing takes a third of a second for each cell. The tables always hold them all."""


@dataclass(frozen=True)
class Panel:
    """One evaluation, across the sweeps of the report."""

    name: str
    rows: list[tuple[str, Group]]
    figures: list[Markup]
    undrawn: int
    has_level: bool


def write_report(sweeps: Sequence[Results], folder: Path) -> Path:
    path = folder / f"{sweeps[0].sweep.name}.html"
    page = render(sweeps)
    with replacing(path) as file:
        file.write(page.encode())
    return path


def render(sweeps: Sequence[Results]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        each.__name__: each
        for each in (words.percent, words.show, words.duration, words.counted, words.assignments)
    }
    environment.tests["missing"] = pd.isna

    rows: dict[str, list[tuple[str, Group]]] = defaultdict(list)
    for results in sweeps:
        prefix = f"{results.sweep.name}: " if len(sweeps) > 1 else ""
        for name, groups in results.panels.items():
            rows[name] += [(prefix + group.cell.label, group) for group in groups]
    labels = dict.fromkeys(label for panel in rows.values() for label, _ in panel)
    order = {label: index for index, label in enumerate(labels)}
    colours = {label: COLOURS[index % len(COLOURS)] for label, index in order.items()}

    return environment.get_template("report.html").render(
        sweeps=sweeps,
        panels=[_panel(name, rows[name], order, colours) for name in reversed(rows)],
        colours=colours,
        notes=notes,
        tally=tally,
        machines=_machines,
        version=dtsweep.__version__,
        made=now(),
    )


def _panel(
    name: str, rows: list[tuple[str, Group]], order: dict[str, int], colours: dict[str, str]
) -> Panel:
    """A cell keeps its colour in every panel, and no figure uses a colour twice."""
    measured = [(label, group) for label, group in rows if len(group.curves)]
    pages = defaultdict(list)
    for label, group in measured[:MOST_CELLS_DRAWN]:
        pages[order[label] // len(COLOURS)].append(curve_data(label, group))
    settings = [group.cell.settings for _, group in rows]
    trained_on = {PROBLEMS[each.problem].describe(each.train_data) for each in settings}
    title = f"Trained on {trained_on.pop()}, tested on {name}" if len(trained_on) == 1 else name
    figures = [Markup(draw_curves(lines, colours, title)) for lines in pages.values()]
    has_level = any(line.level for lines in pages.values() for line in lines)
    return Panel(name, rows, figures, max(0, len(measured) - MOST_CELLS_DRAWN), has_level)


def _machines(results: Results) -> Counter[tuple[str, ...]]:
    """How many runs were trained, at least in part, in each way."""
    records = {trial.run_id: trial.record for trial in results.trials if trial.record}
    return Counter(
        way
        for record in records.values()
        for way in {
            (
                *(stint.node, stint.device, stint.precision, stint.commit or ""),
                ", ".join(f"{name} {version}" for name, version in stint.versions.items()),
            )
            for stint in record.stints
        }
    )
