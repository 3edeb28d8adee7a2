"""Putting the page together."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2
import pandas as pd
from markupsafe import Markup

import dtsweep
from dtcore.files import replacing
from dtcore.problems import PROBLEMS
from dtsweep import words
from dtsweep.identity import unused
from dtsweep.report import pondering
from dtsweep.report.curves import curve_data, draw_curves
from dtsweep.report.figures import COLOURS, as_svg, styled
from dtsweep.report.notes import notes
from dtsweep.report.plots import Plot, draw_plots
from dtsweep.report.pondering import Passage
from dtsweep.status import tally
from dtsweep.store import now
from dtsweep.tables import Group, Results

MOST_CELLS_DRAWN = 64
"""Drawing takes a third of a second for each cell. The tables always hold them all."""


@dataclass(frozen=True)
class Panel:
    """One evaluation, across the sweeps of the report."""

    name: str
    groups: list[Group]
    figures: list[Markup]
    pondering: list[Markup]
    passages: list[Passage]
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

    by_name: dict[str, list[Group]] = defaultdict(list)
    for results in sweeps:
        prefix = results.sweep.name if len(sweeps) > 1 else None
        for name, groups in results.panels.items():
            by_name[name] += [replace(group, sweep=prefix) for group in groups]
    everything = [group for groups in by_name.values() for group in groups]
    order = {label: i for i, label in enumerate(dict.fromkeys(g.label for g in everything))}
    colours = {label: COLOURS[index % len(COLOURS)] for label, index in order.items()}

    with styled():
        panels = [_panel(name, by_name[name], order, colours) for name in reversed(by_name)]
        by_size = pondering.against_size([group for group in everything if group.measured])
        sizes = _figures({"Steps and error against size": by_size}, colours)
    return environment.get_template("report.html").render(
        sweeps=sweeps,
        panels=panels,
        sizes=sizes,
        colours=colours,
        notes=notes,
        tally=tally,
        unused=unused,
        machines=_machines,
        version=dtsweep.__version__,
        made=now(),
    )


def _panel(name: str, groups: list[Group], order: dict[str, int], colours: dict[str, str]) -> Panel:
    """A cell keeps its colour in every panel, and no figure uses a colour twice."""
    measured = [group for group in groups if group.measured]
    drawn, pages = measured[:MOST_CELLS_DRAWN], defaultdict(list)
    for group in drawn:
        pages[order[group.label] // len(COLOURS)].append(curve_data(group))
    settings = [group.cell.settings for group in groups]
    trained_on = {PROBLEMS[each.problem].describe(each.train_data) for each in settings}
    title = f"Trained on {trained_on.pop()}, tested on {name}" if len(trained_on) == 1 else name
    figures = [Markup(as_svg(draw_curves(each, colours, title), title)) for each in pages.values()]
    has_act = any(group.cell.settings.act for group in measured)
    plots = {
        f"Error and steps against tau, on {name}": pondering.against_tau(measured),
        f"Steps and error against difficulty, on {name}": pondering.against_difficulty(drawn),
        f"What the steps buy, on {name}": pondering.trade_off(drawn) if has_act else [],
    }
    return Panel(
        name=name,
        groups=groups,
        figures=figures,
        pondering=_figures(plots, colours),
        passages=pondering.passages(drawn[: len(COLOURS)]),
        undrawn=len(measured) - len(drawn),
        has_level=any(line.level for lines in pages.values() for line in lines),
    )


def _figures(plots: dict[str, list[Plot]], colours: dict[str, str]) -> list[Markup]:
    return [Markup(as_svg(draw_plots(each, colours, t), t)) for t, each in plots.items() if each]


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
