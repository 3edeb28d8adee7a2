"""The evidence, section by section: which plots and tables a subject gets."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

from dtsweep.analysis.comparisons import ComparisonSet
from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.analysis.tables import Results
from dtsweep.report import viewer
from dtsweep.report.blocks import Block, Drawing, Section, Viewer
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
from dtsweep.report.figures.draw import draw_plots, palette_of
from dtsweep.report.figures.effects import Grid
from dtsweep.report.figures.heat_maps import HeatMap, by_size_and_iterations, draw_heat_maps
from dtsweep.report.figures.line_styles import COLOURS, GREY
from dtsweep.report.figures.metrics import metric_plots
from dtsweep.report.figures.plots import LOST_CAPTION, STAR_CAPTION, Plot, marks_caption
from dtsweep.report.opening import overthinking
from dtsweep.report.problems import trained_on
from dtsweep.report.report_data import ReportData
from dtsweep.report.tables import scores
from dtsweep.report.tables.provenance import provenance, sample_table
from dtsweep.store.scores import SOLVED
from dtsweep.text.words import counted, listing

MOST_CELLS_DRAWN = 32
"""For a paper. The tables and the page's charts hold them all."""
MULTIPLES_IN_A_FIGURE, MAPS_IN_A_FIGURE = 16, 12
MOST_STUDIES_DRAWN = 8
SEEDS_CAPTION = "Strong marks are means over seeds, and faint ones are the seeds."


class Sections:
    def __init__(self, subject: ReportData) -> None:
        self.subject, self.colours = subject, subject.look.colours
        self.by_size = sizes.series_of(subject)
        self.largest = {list(each.panels)[-1] for each in self.by_size}
        """The evaluations whose verdicts stand beside the figures against size."""

    def __iter__(self) -> Iterator[Section]:
        subject, by_size = self.subject, self.by_size
        summarised = {name for each in by_size for name in each.panels}
        for each in by_size:
            which = f", up to {list(each.panels)[-1]}" * (len(by_size) > 1)
            yield Section(f"Accuracy against size{which}", list(self._by_size(each, which)))
        for name in (name for name in subject.panels if not subject.is_on_the_way(name)):
            yield Section(
                name[0].upper() + name[1:], list(self._evaluation(name)), name in summarised
            )
        parts = [("Accuracy against cost", self._costs()), ("Over training", self._epochs())]
        parts += [("Steps against size", self._sizes()), ("Probes", self._probes())]
        parts += [(self._of("The search", each), self._search(each)) for each in subject.sweeps]
        parts += [("Watching a net think", self._thinking()), ("Training", self._training())]
        parts += [(self._of("Provenance", each), provenance(each)) for each in subject.sweeps]
        yield from (Section(title, blocks) for title, each in parts if (blocks := list(each)))

    def _by_size(self, series: sizes.SizeSeries, which: str) -> Iterator[Block]:
        lines, scale = series.lines, self.subject.look.xscale

        def scaled(plots: list[Plot]) -> list[Plot]:
            return [replace(each, log_x=scale == "log") if scale else each for each in plots]

        yield from self._plots(f"Accuracy against size{which}", scaled(sizes.accuracy_plot(lines)))
        yield sizes.size_table(series, self.colours, f"Accuracy at each size{which}")
        largest = list(series.panels)[-1]
        if (contest := self.subject.contest(largest)).rows:
            yield scores.comparison_table(largest, contest, self.colours)
        if plots := scaled(sizes.iterations_plot(lines)):
            caption = (
                f"The iteration from which a seed stays at {SOLVED:.0%} or more. Strong marks are "
                "medians over the seeds that get there, and faint ones are those seeds."
            )
            yield self._drawing(f"Iterations needed against size{which}", plots, caption)
        if (last := max(group.length for line in lines.values() for group in line)) > 1:
            best = set(sorted(lines, key=self.subject.rank)[:MOST_CELLS_DRAWN])
            maps = [by_size_and_iterations(n, own, last) for n, own in lines.items() if n in best]
            pages = (
                maps[at : at + MAPS_IN_A_FIGURE] for at in range(0, len(maps), MAPS_IN_A_FIGURE)
            )
            caption = (
                "The mean accuracy of each cell. Where harder problems take longer, the bright "
                "part of a higher row begins further right. A test that had stopped changing "
                "keeps its last value."
            ) + f" These are the best {len(best)} of {len(lines):,}." * (len(best) < len(lines))
            parts = [partial(draw_heat_maps, page, 2) for page in pages]
            yield Drawing(f"Accuracy by size and iterations{which}", parts, caption + _marked(maps))

    def _evaluation(self, name: str) -> Iterator[Block]:
        groups, colours, contest = (
            self.subject.panels[name],
            self.colours,
            self.subject.contest(name),
        )
        measured = [group for group in groups if group.measured]
        if measured:
            yield self._curves(name, measured, contest)
        yield from overthinking.sentences(groups)
        yield scores.score_table(name, groups, colours)
        if contest.rows and name not in self.largest:
            yield scores.comparison_table(name, contest, colours)
        scored = [group for group in groups if group.scores]
        yield from self._restarts(name, restarts.restarted(groups))
        yield from self._plots(f"Metrics on {name}", metric_plots(measured))
        yield from self._filter(name, scored)
        yield from self._grid(name, scored)
        yield from self._plots(
            f"Error and steps against tau, on {name}",
            halting.against_tau(measured),
            "Bars are one standard deviation each way, and a level line is a net without ACT.",
        )
        yield from self._plots(
            f"Steps and error against difficulty, on {name}", halting.against_difficulty(measured)
        )
        if any(group.cell.halts for group in measured):
            yield from self._plots(f"What the steps buy, on {name}", halting.trade_off(measured))
        yield from halting.passages(measured[: len(COLOURS)])

    def _restarts(self, name: str, groups: list[Group]) -> Iterator[Block]:
        if groups:
            yield restarts.sentence(groups[0])
            plots = [restarts.against_work(group) for group in groups[: restarts.MOST_CELLS]]
            labels = dict.fromkeys(each.label for plot in plots for each in plot.series)
            colours = dict(zip(labels, cycle(COLOURS))) | {restarts.CEILING: GREY}
            caption = f"{restarts.CAPTION} {SEEDS_CAPTION}"
            if len(plots) < len(groups):
                caption += f" These are the best {len(plots)} of {len(groups):,} cells."
            yield self._drawing(f"Iterations against restarts, on {name}", plots, caption, colours)
            yield restarts.table(name, groups)

    def _curves(self, name: str, groups: list[Group], contest: ComparisonSet) -> Drawing:
        ranked = sorted(groups, key=lambda group: (-group.mean, self.subject.rank(group.label)))
        best = set(map(id, ranked[:MOST_CELLS_DRAWN]))
        drawn, last = [g for g in groups if id(g) in best], max(g.length for g in groups)
        uneven = last >= sizes.WIDE_RANGE * min(g.evaluation.iterations for g in groups)
        log_x = (self.subject.look.xscale or ("log" if uneven else "linear")) == "log"
        lines, heading = [curves.curve_data(each, last) for each in drawn], f"Tested on {name}"
        trained = {trained_on(group, self.subject) for group in groups}
        if len(trained) == 1 and not name.startswith(shared := trained.pop()):
            heading = f"Trained on {shared}, tested on {name}"
        caption = "Thick lines are means over seeds, thin lines the seeds, and the shade is the"
        caption += " training range. In the files, a band is one standard deviation each way."
        if any(line.level for line in lines):
            caption += " A level, dashed line is a net that cannot iterate further."
        if any(group.measured[0].steps for group in groups):
            caption += " Where examples stop by themselves, an iteration is the cap on their steps."
        canvas = curves.Canvas.of(lines, self.colours, log_x)
        parts = [partial(curves.draw_curves, lines, canvas)]
        if len(lines) > len(COLOURS):
            baselines = map(contest.baseline_of, drawn)
            references = [
                curves.curve_data(b, last) if b and b.measured else None for b in baselines
            ]
            pairs = list(zip(lines, references, strict=True))
            caption += " There, each cell has a plot, with its baseline dotted."
            parts = [
                partial(curves.draw_multiples, pairs[start : start + MULTIPLES_IN_A_FIGURE], canvas)
                for start in range(0, len(lines), MULTIPLES_IN_A_FIGURE)
            ]
        if len(drawn) < len(groups):
            caption += f" They have the best {len(drawn)} of the {len(groups):,} cells."
        plots = [curves.curve_plot(groups, log_x)]
        caption += marks_caption(plots)
        return Drawing(f"Curves on {name}", parts, caption, plots, self.colours, heading)

    def _filter(self, name: str, groups: list[Group]) -> Iterator[Block]:
        if not (groups := [group for group in groups if not group.cell.net.reads_tokens]):
            return
        runs = sum(len(group.scores) for group in groups)
        kept = sum(len(group.fitted.measured) for group in groups)
        removed = {0: "all", runs: "none"}.get(kept, f"{runs - kept:,}")
        yield (
            f"The papers keep only runs with {SUCCESS:.0%} training accuracy. Of the "
            f"{counted(runs, 'run')} here, that would remove {removed}. Nothing else is filtered."
        )
        if 0 < kept < runs:
            yield scores.filter_table(name, groups, self.colours)
            if len(groups) <= len(COLOURS):
                plots = curves.with_and_without_filter(groups)
                yield from self._plots(f"The papers' filter, on {name}", plots)

    def _grid(self, name: str, measured: list[Group]) -> Iterator[Block]:
        for results in self.subject.sweeps:
            sweep = self.subject.qualifier(results)
            own = [group for group in measured if group.sweep == sweep and not group.cell.sample]
            if not {axis for group in own for axis in group.cell.axes} - {"tau", "ponder_target"}:
                continue
            grid = Grid(own)
            for plot in grid.effects():
                title = self._of(f"The effect of {plot.x_label}, on {name}", results)
                caption = (
                    "Each line holds all else fixed. Of over 8, only the best cell's is drawn."
                )
                yield from self._plots(title, [plot], caption)
            if maps := grid.heat_maps():
                title = self._of(f"Final accuracy by pairs of axes, on {name}", results)
                caption = (
                    "Each square is one cell. Any other axes are held at the best cell's values."
                )
                yield Drawing(title, [partial(draw_heat_maps, maps)], caption + _marked(maps))

    def _costs(self) -> Iterator[Block]:
        if contest := self.subject.headline:
            title = f"Accuracy against operations, on {contest.ranking[0].evaluation.name}"
            yield from self._plots(title, costs.plots(contest.groups), costs.CAPTION)

    def _epochs(self) -> Iterator[Block]:
        if tests := epochs.by_test(self.subject):
            yield from self._plots(
                "Accuracy against the epoch", epochs.plots(tests), epochs.CAPTION
            )
            yield epochs.table(tests, self.colours)

    def _sizes(self) -> Iterator[Block]:
        drawn = [(s, plots) for s in self.by_size if (plots := halting.against_size(s.lines))]
        for series, plots in drawn:
            which = f", up to {list(series.panels)[-1]}" * (len(drawn) > 1)
            yield from self._plots(f"Steps and error against size{which}", plots)

    def _probes(self) -> Iterator[Block]:
        cells = self.subject.cells
        for name, results in probes.by_probe(cells).items():
            kind = next(iter(results.values()))[0].probe.options.kind
            plots = (
                probes.alignment_plot(results, cells)
                if kind == "alignment"
                else probes.probe_plots(results)
            )
            yield from self._plots(name, plots, probes.CAPTIONS[kind])
            yield from probes.left_out(results)

    def _search(self, results: Results) -> Iterator[Block]:
        if not (studies := results.studies):
            return
        from dtsweep.report.figures.importance import (  # Optuna loads slowly.
            importance_plot,
            importances,
        )

        colours = search.STATE_COLOURS | search.OTHER_COLOURS
        for place, samples in list(studies.items())[:MOST_STUDIES_DRAWN]:
            of = f" of {place}" if len(studies) > 1 else ""
            ranges, logs = search.ranges_of(results.sweep, samples[0][0].arm)
            won = (c.sample.number for c in results.winners if c.sample and c.place == place)
            for title, plots, caption in (
                (
                    f"The objective{of} against its cost",
                    search.pareto(samples, results.fronts.get(place, ())),
                    "No sample beats one on the front in both. Each has an arm in best.yaml.",
                ),
                (
                    f"Every sample{of}, from its settings to its objective",
                    search.parallel_coordinates(samples, ranges, logs, next(won, None)),
                    "Each line is a sample, and each upright axis runs from its least to its most.",
                ),
                (f"The progress{of or ' of the search'}", search.progress(samples), ""),
                (
                    f"Each parameter{of} against the objective",
                    search.parameters(samples, ranges, logs),
                    "A pruned sample shows its objective when it was stopped.",
                ),
                (
                    f"The importance of each parameter{of}",
                    importance_plot(importances(samples, results.sweep)),
                    "How unlike the rest the best quarter are. With few samples, it is rough.",
                ),
            ):
                if plots:
                    yield self._drawing(title, plots, caption, colours)
        if len(studies) > MOST_STUDIES_DRAWN:
            yield f"Those are the first {MOST_STUDIES_DRAWN} of {len(studies):,} studies."
        yield sample_table(results)

    def _thinking(self) -> Iterator[Block]:
        runs, left_out = viewer.viewer_runs(self.subject.panels)
        if runs:
            yield "The first test example of each cell, and the next one that ends wrong."
            if left_out:
                cause = "which cannot be drawn or would make the page too large"
                yield f"This leaves out {listing(left_out, 12)}, {cause}."
            yield Viewer(runs)

    def _training(self) -> Iterator[Block]:
        yield from self._plots("Training by epoch", training.history_plots(self.subject.cells))
        trials = (trial for results in self.subject.sweeps for trial in results.trials)
        if table := training.machine_table(trials):
            yield table

    def _plots(self, title: str, plots: Sequence[Plot], caption: str = "") -> Iterator[Block]:
        if plots:
            yield self._drawing(title, plots, f"{caption} {SEEDS_CAPTION}".strip())

    def _drawing(
        self,
        title: str,
        plots: Sequence[Plot],
        caption: str,
        colours: Mapping[str, str] | None = None,
    ) -> Drawing:
        caption += marks_caption(plots)
        palette, drawn = palette_of(plots, colours or self.colours), plots
        if len(palette) > MOST_CELLS_DRAWN:
            best = sorted(palette, key=self.subject.rank)[:MOST_CELLS_DRAWN]
            drawn = [replace(p, series=[s for s in p.series if s.label in best]) for p in plots]
            caption += f" The files have the best {len(best)} of the {len(palette):,} cells."
        first = min(palette, key=self.subject.rank)
        draw = partial(draw_plots, drawn, palette, first * (self.subject.rank(first) == 0))
        return Drawing(title, [draw], caption, plots, palette)

    def _of(self, title: str, results: Results) -> str:
        return f"{title} ({name})" if (name := self.subject.qualifier(results)) else title


def _marked(maps: Sequence[HeatMap]) -> str:
    marks = "".join(mark for each in maps for mark in each.marks.values())
    return f" {STAR_CAPTION}" * ("*" in marks) + f" {LOST_CAPTION}" * ("\u00d7" in marks)
