"""The evidence, section by section: which plots and tables a subject gets."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

from dtsweep.analysis.comparisons import Baselines
from dtsweep.analysis.groups import SUCCESS, Group
from dtsweep.analysis.tables import Results
from dtsweep.report import curves, pondering, probing, scores, searching, thinking, training
from dtsweep.report.blocks import Block, Drawing, Section, Viewer
from dtsweep.report.effects import Grid, draw_heat_maps
from dtsweep.report.figures import COLOURS, colours_for
from dtsweep.report.plots import Plot, draw_plots
from dtsweep.report.problems import problem_as_it_was
from dtsweep.report.provenance import provenance, sample_table
from dtsweep.report.subject import Subject
from dtsweep.words import counted

MOST_CELLS_DRAWN = 64
"""The tables always hold them all."""
MULTIPLES_IN_A_FIGURE = 16
MOST_STUDIES_DRAWN = 8
SEEDS_CAPTION = "Strong marks are means over seeds, and faint ones are the seeds."


class Sections:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.colours = subject, colours_for(list(subject.cells))

    def __iter__(self) -> Iterator[Section]:
        subject = self.subject
        parts: list[tuple[str, Iterator[Block]]] = [
            (name[0].upper() + name[1:], self._evaluation(name)) for name in subject.panels
        ]
        parts += [("Steps against size", self._sizes()), ("Probes", self._probes())]
        parts += [(self._of("The search", each), self._search(each)) for each in subject.sweeps]
        parts += [("Watching a net think", self._thinking()), ("Training", self._training())]
        parts += [(self._of("Provenance", each), provenance(each)) for each in subject.sweeps]
        return (Section(title, blocks) for title, each in parts if (blocks := list(each)))

    def _evaluation(self, name: str) -> Iterator[Block]:
        groups, colours = self.subject.panels[name], self.colours
        measured = [group for group in groups if group.measured]
        best = set(map(id, sorted(measured, key=lambda group: -group.final)[:MOST_CELLS_DRAWN]))
        drawn = [group for group in measured if id(group) in best]
        contenders = self.subject.contenders(groups)
        baselines = self.subject.baselines(contenders)

        yield from self._curves(name, drawn, baselines)
        if len(drawn) < len(measured):
            yield f"The best {len(drawn)} of {len(measured):,} cells are drawn. The table has all."
        yield scores.score_table(name, groups, colours)
        if table := scores.comparison_table(name, contenders, baselines, colours):
            yield table
        yield from self._filter(name, measured)
        yield from self._grid(name, measured)
        yield from self._plots(
            f"Error and steps against tau, on {name}",
            pondering.against_tau(measured),
            "Bars are 95% intervals, and a dashed line is a net without ACT.",
        )
        yield from self._plots(
            f"Steps and error against difficulty, on {name}", pondering.against_difficulty(drawn)
        )
        if any(group.method.halts for group in drawn):
            yield from self._plots(f"What the steps buy, on {name}", pondering.trade_off(drawn))
        yield from pondering.passages(drawn[: len(COLOURS)])

    def _curves(self, name: str, groups: list[Group], baselines: Baselines) -> Iterator[Block]:
        lines = list(map(curves.curve_data, groups))
        problems = [(problem_as_it_was(g.cell), g.cell.settings.train_data) for g in groups]
        trained_on = {each.describe(size) if each else f"size {size}" for each, size in problems}
        title = f"Tested on {name}"
        if len(trained_on) == 1 and not name.startswith(trained := trained_on.pop()):
            title = f"Trained on {trained}, tested on {name}"
        caption = "Thick lines are means over seeds, thin lines the seeds, and bands 95% intervals."
        if any(line.level for line in lines):
            caption += " A dashed line is a net that cannot iterate further."
        if any(group.method.halts for group in groups):
            caption += " Under ACT, an iteration is the cap on the steps."
        if len(lines) > len(COLOURS):
            references = [curves.curve_data(b) if (b := baselines.of(g)) else None for g in groups]
            pairs = list(zip(lines, references, strict=True))
            caption += " A dotted line is the cell's baseline."
            for start in range(0, len(lines), MULTIPLES_IN_A_FIGURE):
                own = pairs[start : start + MULTIPLES_IN_A_FIGURE]
                draw = partial(curves.draw_multiples, own, self.colours, title)
                yield Drawing(f"Curves on {name}", draw, caption)
        elif lines:
            draw = partial(curves.draw_curves, lines, self.colours, title)
            yield Drawing(f"Curves on {name}", draw, caption)

    def _filter(self, name: str, groups: list[Group]) -> Iterator[Block]:
        if not (groups := [group for group in groups if not group.method.model.reads_tokens]):
            return
        runs = sum(len(group.measured) for group in groups)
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
                draw = partial(draw_plots, [plot], self.colours, title)
                caption = (
                    "Each line holds all else fixed. Of over 8, only the best cell's is drawn."
                )
                yield Drawing(title, draw, f"{caption} {SEEDS_CAPTION}")
            if maps := grid.heat_maps():
                title = self._of(f"Final accuracy by pairs of axes, on {name}", results)
                caption = (
                    "Each square is one cell. Any other axes are held at the best cell's values."
                )
                yield Drawing(title, partial(draw_heat_maps, maps, title), caption)

    def _sizes(self) -> Iterator[Block]:
        groups = [each for own in self.subject.panels.values() for each in own if each.measured]
        yield from self._plots("Steps and error against size", pondering.against_size(groups))

    def _probes(self) -> Iterator[Block]:
        cells = self.subject.cells
        for name, results in probing.by_probe(cells).items():
            drawn = dict(list(results.items())[:MOST_CELLS_DRAWN])
            kind = next(iter(drawn.values()))[0].probe.options.kind
            plots = (
                probing.alignment_plot(drawn, cells)
                if kind == "alignment"
                else probing.probe_plots(drawn)
            )
            yield from self._plots(name, plots, probing.CAPTIONS[kind])
            if len(drawn) < len(results):
                yield f"The first {len(drawn)} of {len(results):,} cells are drawn."

    def _search(self, results: Results) -> Iterator[Block]:
        studies = defaultdict(list)
        for cell in results.sweep.cells:
            if cell.stage == "search" and cell.sample:
                studies[cell.place].append((cell, cell.sample))
        if not studies:
            return
        from dtsweep.report.importance import importance_plot, importances  # Optuna loads slowly.

        space = results.sweep.spec["search"]["space"]
        ranges = [name for name, entry in space.items() if "choice" not in entry]
        logs = [name for name, entry in space.items() if "log_uniform" in entry]
        colours = searching.STATE_COLOURS | searching.OTHER_COLOURS
        for place, samples in list(studies.items())[:MOST_STUDIES_DRAWN]:
            of = f" of {place}" if len(studies) > 1 else ""
            for title, plots, caption in (
                (f"The progress{of or ' of the search'}", searching.progress(samples), ""),
                (
                    f"Each parameter{of} against the objective",
                    searching.parameters(samples, ranges, logs),
                    "A pruned sample shows its objective when it was stopped.",
                ),
                (
                    f"The importance of each parameter{of}",
                    importance_plot(importances(samples, ranges, logs)),
                    "How unlike the rest the best quarter are. With few samples, it is rough.",
                ),
            ):
                if plots:
                    yield Drawing(title, partial(draw_plots, plots, colours, title), caption)
        yield sample_table(results)

    def _thinking(self) -> Iterator[Block]:
        for name, groups in self.subject.panels.items():
            if runs := thinking.viewer_runs(groups):
                yield f"The first test example of {name}, and each cell's first seed."
                yield Viewer(runs)
                return

    def _training(self) -> Iterator[Block]:
        cells = dict(list(self.subject.cells.items())[:MOST_CELLS_DRAWN])
        yield from self._plots("Training by epoch", training.history_plots(cells))
        if len(cells) < len(self.subject.cells):
            yield f"The first {len(cells)} of {len(self.subject.cells):,} cells are drawn."
        trials = (trial for results in self.subject.sweeps for trial in results.trials)
        if table := training.machine_table(trials):
            yield table

    def _plots(self, title: str, plots: Sequence[Plot], caption: str = "") -> Iterator[Block]:
        if plots:
            draw = partial(draw_plots, plots, self.colours, title)
            yield Drawing(title, draw, f"{caption} {SEEDS_CAPTION}".strip())

    def _of(self, title: str, results: Results) -> str:
        return f"{title} ({name})" if (name := self.subject.qualifier(results)) else title
