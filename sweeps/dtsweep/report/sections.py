"""The report's sections: which figures and tables each one has, and their captions."""

from collections.abc import Collection, Iterator, Mapping, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import cycle
from typing import TypeVar

from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.analysis.importance import importance_in
from dtsweep.analysis.ranking import best_first
from dtsweep.analysis.results import Results
from dtsweep.report import methods, viewer
from dtsweep.report.blocks import Appendix, Block, Drawing, Section, Viewer
from dtsweep.report.figures import (
    costs,
    curves,
    epochs,
    halting,
    probes,
    restarts,
    search,
    sizes,
    training,
)
from dtsweep.report.figures.chart import Chart
from dtsweep.report.figures.draw import draw_chart, draw_curves, draw_many_curves
from dtsweep.report.figures.effects import INTERVAL_STYLES, MOST_INTERVALS, Grid, interval_plot
from dtsweep.report.figures.heat_maps import by_size_and_iterations, draw_heat_maps, marks_caption
from dtsweep.report.figures.line_styles import COLOURS, GREY, LineStyle, styles_for
from dtsweep.report.figures.plots import Plot
from dtsweep.report.opening import overthinking
from dtsweep.report.opening.search import importance_paragraph
from dtsweep.report.problems import describe_training
from dtsweep.report.report_data import ReportData
from dtsweep.report.tables import scores
from dtsweep.report.tables.provenance import provenance, sample_table
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import counted, listing

MOST_CELLS_DRAWN = 32
"""The limit for the files. The tables and the page's charts have every cell."""
CURVES_IN_A_FIGURE, MAPS_IN_A_FIGURE = 16, 12
MOST_STUDIES_DRAWN = 8
SEEDS_CAPTION = "Strong marks are means over seeds, and faint ones are the seeds."

Item = TypeVar("Item")


class Sections:
    def __init__(self, report: ReportData) -> None:
        self.report = report
        self.colours = report.appearance.colours
        self.size_series = sizes.series_of(report)

    def __iter__(self) -> Iterator[Section]:
        """The table of all results follows the first figure."""
        sections = self._sections()
        if self.report.panels:
            first = next(sections)
            figure, *others = first.blocks
            yield first._replace(blocks=[figure, scores.results_table(self.report), *others])
        yield from sections

    def _sections(self) -> Iterator[Section]:
        report = self.report
        for series in self.size_series:
            suffix = _up_to(series) if len(self.size_series) > 1 else ""
            yield Section(f"Accuracy against size{suffix}", list(self._sizes(series, suffix)))
        for name in report.panels:
            if not report.is_earlier_epoch(name):
                folded = any(name in series.panels for series in self.size_series)
                yield Section(name[0].upper() + name[1:], list(self._evaluation(name)), folded)
        for title, contents in (
            ("Accuracy against cost", self._costs()),
            ("Over training", self._epochs()),
            ("Steps against size", self._steps_by_size()),
            ("Probes", self._probes()),
            *((self._title("The search", sweep), self._search(sweep)) for sweep in report.sweeps),
            ("Watching a net think", self._viewer()),
            ("Training", self._training()),
            ("Methods", [Appendix(methods.appendix(report))]),
            *((self._title("Provenance", sweep), provenance(sweep)) for sweep in report.sweeps),
        ):
            if blocks := list(contents):
                yield Section(title, blocks)

    def _sizes(self, series: sizes.SizeSeries, suffix: str) -> Iterator[Block]:
        lines, scale = series.lines, self.report.appearance.xscale

        def scaled(plots: list[Plot]) -> list[Plot]:
            return [replace(plot, log_x=scale == "log") if scale else plot for plot in plots]

        yield from self._means(f"Accuracy against size{suffix}", scaled(sizes.accuracy_plot(lines)))
        yield from self._comparisons(list(series.panels)[-1])
        caption = (
            f"The iteration from which a seed stays at {SOLVED:.0%} or more. Strong marks are "
            "medians over the seeds that get there, and faint ones are those seeds."
        )
        plots = scaled(sizes.iterations_plot(lines))
        yield from self._figure(f"Iterations needed against size{suffix}", plots, caption)
        if (last := max(group.length for line in lines.values() for group in line)) > 1:
            best = self._drawn(lines)
            maps = [by_size_and_iterations(n, line, last) for n, line in lines.items() if n in best]
            caption = (
                "The mean accuracy of each cell. Where harder problems take longer, the bright "
                "part of a higher row begins further right. A test that had stopped changing "
                "keeps its last value."
            )
            caption += self._left_out(best, lines)
            caption += marks_caption(maps)
            pages = [partial(draw_heat_maps, page, 2) for page in _pages(maps, MAPS_IN_A_FIGURE)]
            yield Drawing(f"Accuracy by size and iterations{suffix}", pages, caption)

    def _evaluation(self, name: str) -> Iterator[Block]:
        groups = self.report.panels[name]
        measured = [group for group in groups if group.measured]
        scored = [group for group in groups if group.scores]
        if measured:
            yield self._curves(name, scored)
        yield from overthinking.sentences(groups)
        yield scores.score_table(name, groups, self.colours)
        # The verdicts on the largest size are already in the section on size.
        if name not in {list(series.panels)[-1] for series in self.size_series}:
            yield from self._comparisons(name)
        yield from self._restarts(name, best_first(g for g in measured if g.evaluation.runs > 1))
        yield from self._means(f"Metrics on {name}", curves.metric_plots(measured))
        yield from self._filter(
            name, [group for group in scored if not group.cell.net.reads_tokens]
        )
        yield from self._grid(name, scored)
        caption = "Bars are one standard deviation each way, and a level line is a net without ACT."
        plots = halting.against_tau(measured)
        yield from self._means(f"Error and steps against tau, on {name}", plots, caption)
        plots = halting.against_difficulty(measured)
        yield from self._means(f"Steps and error against difficulty, on {name}", plots)
        if any(group.cell.halts for group in measured):
            yield from self._means(f"What the steps buy, on {name}", halting.trade_off(measured))
        yield from halting.passages(measured[: len(COLOURS)])

    def _comparisons(self, name: str) -> Iterator[Block]:
        if (comparisons := self.report.comparison_set(name)).rows:
            yield scores.comparison_table(name, comparisons, self.colours)
        for results in self.report.sweeps:
            if (effects := self.report.effects(results, name)).is_factorial:
                title = self._title(f"Main effects and interactions on {name}", results)
                caption = "Each line is a 95% interval. A pair is the interaction of two changes."
                if len(effects.rows) > MOST_INTERVALS:
                    caption += f" These are the largest {MOST_INTERVALS} of {len(effects.rows):,}."
                yield from self._figure(title, [interval_plot(effects)], caption, INTERVAL_STYLES)
                yield scores.effects_table(self._title(f"Effects on {name}", results), effects)

    def _restarts(self, name: str, groups: list[Group]) -> Iterator[Block]:
        if not groups:
            return
        others = [group for panel in self.report.panels.values() for group in panel]
        plain = {group.label: restarts.without_noise(group, others) for group in groups}
        yield restarts.sentence(groups[0], plain[groups[0].label])
        drawn = self._drawn(plain)[: restarts.MOST_CELLS]
        plots = [restarts.against_work(g, plain[g.label]) for g in groups if g.label in drawn]
        labels = dict.fromkeys(series.label for plot in plots for series in plot.series)
        styles = dict(zip(labels, map(LineStyle, cycle(COLOURS)), strict=False))
        styles[restarts.CEILING] = LineStyle(GREY)
        caption = f"{restarts.CAPTION} {SEEDS_CAPTION}"
        if len(plots) < len(groups):
            caption += f" These are {len(plots)} of {len(groups):,} cells."
        yield from self._figure(f"Iterations against restarts, on {name}", plots, caption, styles)
        yield restarts.table(name, groups, plain)

    def _curves(self, name: str, groups: list[Group]) -> Drawing:
        last = max(group.length for group in groups)
        uneven = last >= sizes.WIDE_RANGE * min(group.evaluation.iterations for group in groups)
        scale = self.report.appearance.xscale
        plot = curves.curve_plot(groups, log_x=scale == "log" if scale else uneven)
        chart = Chart.of([plot], styles_for([plot], self.report.appearance.styles))
        heading = f"Tested on {name}"
        training_data, *others = {describe_training(group, self.report) for group in groups}
        if not others and not name.startswith(training_data):
            heading = f"Trained on {training_data}, tested on {name}"
        caption = (
            "Thick lines are means over seeds, thin lines the seeds, and the shade is the "
            "training range. A band is one standard deviation each way."
        )
        if any(series.level_until for series in plot.series):
            caption += " A level, dashed line is a net that cannot iterate further."
        if any(result.steps for group in groups for result in group.measured):
            caption += " Where examples stop by themselves, an iteration is the cap on their steps."

        best = self._drawn([group.label for group in groups])
        labels = [group.label for group in groups if group.label in best]
        pages = [partial(draw_curves, chart.only(labels), labels)]
        if len(labels) > len(COLOURS):
            caption += " In the files, each cell has a plot, with its baseline dotted."
            baseline_of = self.report.comparison_set(name).baseline_of
            baselines = {g.label: baseline.label for g in groups if (baseline := baseline_of(g))}
            batches = _pages(labels, CURVES_IN_A_FIGURE)
            pages = [partial(draw_many_curves, chart, batch, baselines) for batch in batches]
        caption += chart.marks_caption + self._left_out(labels, groups)
        return Drawing(f"Curves on {name}", pages, caption, chart, heading, labels)

    def _filter(self, name: str, groups: list[Group]) -> Iterator[Block]:
        if not groups:
            return
        runs = sum(len(group.scores) for group in groups)
        passing = sum(len(group.fitted.measured) for group in groups)
        removed = {0: "all", runs: "none"}.get(passing, f"{runs - passing:,}")
        yield (
            f"The papers keep only runs with {SUCCESS:.0%} training accuracy. Of the "
            f"{counted(runs, 'run')} here, that would remove {removed}. Nothing else is filtered."
        )
        if 0 < passing < runs:
            yield scores.filter_table(name, groups, self.colours)
            if len(groups) <= len(COLOURS):
                plots = curves.with_and_without_filter(groups)
                yield from self._means(f"The papers' filter, on {name}", plots)

    def _grid(self, name: str, scored: list[Group]) -> Iterator[Block]:
        for results in self.report.sweeps:
            sweep = self.report.label_prefix(results)
            groups = [group for group in scored if group.sweep == sweep and not group.cell.sample]
            if {axis for group in groups for axis in group.cell.axes} <= {"tau", "ponder_target"}:
                continue
            grid = Grid(groups, self.report.rank)
            caption = "Each line holds all else fixed. Of over 8, only the best cell's is drawn."
            for plot in grid.effects():
                title = self._title(f"The effect of {plot.x_label}, on {name}", results)
                yield from self._means(title, [plot], caption)
            caption = "Each square is one cell. Any other axes are held at the best cell's values."
            if maps := grid.heat_maps():
                title = self._title(f"Final accuracy by pairs of axes, on {name}", results)
                yield Drawing(title, [partial(draw_heat_maps, maps)], caption + marks_caption(maps))

    def _costs(self) -> Iterator[Block]:
        if headline := self.report.headline:
            title = f"Accuracy against FLOPs, on {headline.ranking[0].evaluation.name}"
            yield from self._means(title, costs.plots(headline.groups), costs.CAPTION)

    def _epochs(self) -> Iterator[Block]:
        if tests := epochs.by_test(self.report):
            yield from self._means(
                "Accuracy against the epoch", epochs.plots(tests), epochs.CAPTION
            )
            yield epochs.table(tests, self.colours)

    def _steps_by_size(self) -> Iterator[Block]:
        figures = [(s, plots) for s in self.size_series if (plots := halting.against_size(s.lines))]
        for series, plots in figures:
            suffix = _up_to(series) if len(figures) > 1 else ""
            yield from self._means(f"Steps and error against size{suffix}", plots)

    def _probes(self) -> Iterator[Block]:
        for name, results in probes.by_probe(self.report.cells).items():
            kind = next(iter(results.values()))[0].probe.options.kind
            if kind == "alignment":
                plots = probes.alignment_plot(results, self.report.cells)
            else:
                plots = probes.probe_plots(results)
            yield from self._means(name, plots, probes.CAPTIONS[kind])
            yield from probes.left_out(results)

    def _search(self, results: Results) -> Iterator[Block]:
        if not (studies := results.studies):
            return
        figure = partial(self._figure, styles=search.STYLES)
        has_spec = results.winners and results.store.winners_file(results.sweep.name).exists()
        in_spec = " Each has an arm in best.yaml." if has_spec else ""
        for study, samples in list(studies.items())[:MOST_STUDIES_DRAWN]:
            of = f" of {study}" if len(studies) > 1 else ""
            ranges, logs = search.ranges_of(results.sweep, samples[0][0].arm)
            winners = (c.sample.number for c in results.winners if c.sample and c.place == study)
            yield from figure(
                f"The objective{of} against its cost",
                search.pareto(samples, results.fronts.get(study, ())),
                f"No sample beats one on the front in both.{in_spec}",
            )
            yield from figure(
                f"Every sample{of}, from its settings to its objective",
                search.parallel_coordinates(samples, ranges, logs, next(winners, None)),
                "Each line is a sample, and each upright axis runs from its least to its most.",
            )
            yield from figure(
                f"The progress{of or ' of the search'}",
                search.progress(samples),
                "Samples count in the order they were drawn, each with all the epochs it had.",
            )
            yield from figure(
                f"Each parameter{of} against the objective",
                search.parameters(samples, ranges, logs),
                "A pruned sample shows its objective when it was stopped, and a leader its mean "
                "over all its seeds.",
            )
            yield importance_paragraph(importance_in([cell for cell, _ in samples]), of)
        if len(studies) > MOST_STUDIES_DRAWN:
            yield f"Those are the first {MOST_STUDIES_DRAWN} of {len(studies):,} studies."
        yield sample_table(results)

    def _viewer(self) -> Iterator[Block]:
        runs, left_out = viewer.viewer_runs(self.report.panels)
        if runs:
            yield "Each cell shows its first test example that ends right, and its first wrong one."
            if left_out:
                cause = "which cannot be drawn or would make the page too large"
                yield f"This leaves out {listing(left_out, 12)}, {cause}."
            yield Viewer(runs)

    def _training(self) -> Iterator[Block]:
        yield from self._means("Training by epoch", training.history_plots(self.report.cells))
        trials = (trial for results in self.report.sweeps for trial in results.trials)
        if table := training.machine_table(trials):
            yield table

    def _means(self, title: str, plots: Sequence[Plot], caption: str = "") -> Iterator[Block]:
        """Yield a figure whose caption says that it shows means and seeds."""
        return self._figure(title, plots, f"{caption} {SEEDS_CAPTION}".strip())

    def _figure(
        self,
        title: str,
        plots: Sequence[Plot],
        caption: str,
        styles: Mapping[str, LineStyle] | None = None,
    ) -> Iterator[Block]:
        """Yield a figure of the plots, if there are any."""
        if not plots:
            return
        chart = Chart.of(plots, styles_for(plots, styles or self.report.appearance.styles))
        caption += chart.marks_caption
        ranked = self._drawn(chart.styles)
        caption += self._left_out(ranked, chart.styles)
        best = ranked[0] if self.report.rank(ranked[0]) == 0 else None
        draw = partial(draw_chart, chart.only(ranked), best)
        yield Drawing(title, [draw], caption, chart, labels=ranked)

    def _drawn(self, labels: Collection[str]) -> list[str]:
        """Return the labels for a figure's files, best first. If it has no chosen one, take any."""
        return sorted(self.report.drawn(labels) or labels, key=self.report.rank)[:MOST_CELLS_DRAWN]

    def _left_out(self, drawn: Sized, labels: Sized) -> str:
        which = "the chosen" if self.report.appearance.chosen else "the best"
        note = f" The files have {which} {len(drawn)} of the {len(labels):,} cells."
        return note if len(drawn) < len(labels) else ""

    def _title(self, title: str, results: Results) -> str:
        """Add the sweep's name to a title, if the report has several sweeps."""
        return f"{title} ({name})" if (name := self.report.label_prefix(results)) else title


def _up_to(series: sizes.SizeSeries) -> str:
    return f", up to {list(series.panels)[-1]}"


def _pages(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
