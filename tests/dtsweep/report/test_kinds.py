"""What holds for the report of any sweep: true sentences, and legible figures."""

import itertools
import math
import re
import subprocess
import sys

import pytest
from matplotlib.text import Text

from dtsweep.report.blocks import Drawing
from dtsweep.report.figures.chart import Chart
from dtsweep.report.figures.heat_maps import by_size_and_iterations
from dtsweep.report.figures.labels import in_order
from dtsweep.report.figures.plots import Plot, Series
from dtsweep.report.figures.sizes import series_of
from dtsweep.report.figures.style import laid_out, tick_labels
from dtsweep.report.opening.summary import opening_of
from dtsweep.report.sections import Sections
from dtsweep.text.words import percent
from tests.dtsweep.made_up import Changing, made_up
from tests.dtsweep.report.generated import ANY, ENDED, SHAPES, generated


def drawings(subject):
    blocks = (b for section in Sections(subject) if not section.folded for b in section.blocks)
    return {block.title: block for block in blocks if isinstance(block, Drawing)}


def labels_of(figure):
    texts = [text for legend in figure.legends for text in legend.findobj(Text)] + figure.texts
    for axes in figure.axes:
        texts += [*axes.texts, axes._left_title]
        for axis in (axes.xaxis, axes.yaxis):
            texts += [axis.label, *tick_labels(axis)]
    return [text for text in texts if text.get_visible() and text.get_text().strip()]


def faults_of(figure):
    figure.draw_without_rendering()
    boxes = [(text.get_text(), text.get_window_extent().padded(-1)) for text in labels_of(figure)]
    inside = figure.bbox.fully_contains
    yield from (f"{text} is cut" for text, b in boxes if not (inside(*b.min) and inside(*b.max)))
    for (one, box), (other, other_box) in itertools.combinations(boxes, 2):
        if box.overlaps(other_box):
            yield f"{one} is over {other}"


@pytest.mark.parametrize(
    ("shape", "inches"),
    [*((shape, 6.5) for shape in SHAPES), ("arms", 3.25), ("arms and two axes", 3.25)],
)
def test_no_label_of_a_figure_is_cut_or_covered(project, shape, inches):
    faults = {}
    for title, drawing in drawings(generated(project, shape)).items():
        with laid_out(drawing.pages[0], title, inches, {}) as figure:
            faults[title] = list(faults_of(figure))[:3]
    assert not any(faults.values()), str({title: texts for title, texts in faults.items() if texts})


@pytest.mark.parametrize("states", [ENDED, ANY], ids=["ended", "running"])
@pytest.mark.parametrize(
    ("shape", "seed"), [*itertools.product(list(SHAPES)[:-1], range(3)), ("a hundred", 0)]
)
def test_each_sentence_of_the_opening_is_the_tables(project, shape, seed, states):
    subject = generated(project, shape, states, seed, sizes=(9, 100))
    (results,), said = subject.sweeps, " ".join(opening_of(subject).sentences)
    summary, runs, rows = results.summary(), results.runs(), results.comparisons()
    known = {percent(value) for value in [*summary["mean"], *summary.peak, 0.95, 1] if value >= 0}
    assert set(re.findall(r"[\d.]+%", said.replace("50% <odd>", ""))) - {"95%"} <= known
    done, missing = runs.state.isin(["complete", "diverged"]), runs.state.isin(["new", "partial"])
    if missing.any():
        assert f"it has done {done.sum()} of {len(runs)} trials" in said
        assert not re.search(r"\b(wins|beats|tie|that is settled|keeps|extrapolate)\b", said)
        assert ("No run of" in said) == (~done).groupby(runs.cell).all().any()
    if subject.headline:
        test = subject.headline.ranking[0].evaluation.name
        tested = summary[summary.evaluation == test]
        if claim := re.search(rf"(?:wins|leads) (?:on {test}.*?, )?with ([\d.]+%)", said):
            assert claim[1] == percent(tested["mean"].max())
        if re.search(r"beats the baseline", said):
            assert (rows[rows.evaluation == test].verdict == "better").any()


def test_a_large_grid_has_a_colour_and_a_dash_for_its_axes_and_names_the_best(project):
    subject = generated(project, "twenty")
    styles = {label: subject.appearance.styles[label] for label in subject.cells}
    assert len({(style.colour, style.dashes) for style in styles.values()}) == 20
    assert len({(label.split(", ")[0], style.colour) for label, style in styles.items()}) == 5
    assert len({(label.split(", ")[1], style.dashes) for label, style in styles.items()}) == 4
    with laid_out(drawings(subject)["Accuracy against size"].pages[0], "", 6.5, {}) as figure:
        named = [text.get_text() for text in figure.legends[0].texts]
    assert named[:3] == [f"Best: {subject.headline.ranking[0].label}", "lr=0.3", "lr=0.03"]
    assert named[-1] == "alpha=0.3"


def test_an_arm_has_one_colour_in_every_figure(project):
    arms = "arms: {Plain: {recall: false}, Recall: {}}\ngrid: {alpha: [0, 0.5, 1]}"
    figures = drawings(made_up(project, arms, lambda s: [0, s.alpha]))
    assert "The effect of alpha, on 9 bits" in figures
    del figures["Main effects and interactions on 9 bits"]  # Its colours are verdicts.
    styles = [figure.chart.styles for figure in figures.values() if figure.chart]
    assert len({(name.split()[0], s[name].colour) for s in styles for name in s}) == 2


def test_a_cell_with_a_seed_that_diverged_is_marked(project):
    def curve(settings):
        return "diverged" if settings.alpha and settings.seed else [0.5, 1]

    figures = drawings(made_up(project, "grid: {alpha: [0, 1]}\nseeds: 2", curve))
    for title, x in (("Curves on 9 bits", 2), ("The effect of alpha, on 9 bits", 1)):
        crosses = figures[title].chart.table.query("mark == 'diverged'")
        assert crosses[["x", "y"]].values.tolist() == [[x, 0.5]]
        assert "A cross marks" in figures[title].caption


def test_a_missing_value_breaks_its_line():
    series = Series("a", [1, 2, 3, 4, 5], [[1], [2], [math.nan], [4], [5]])
    table = Chart.of([Plot("x", "y", [series])], {}).table
    assert table.groupby("stroke").x.agg(list).tolist() == [[1, 2], [4, 5]]


def test_commands_that_draw_nothing_load_no_plotting_library():
    modules = "dtsweep.api, dtsweep.cli.app, dtsweep.cli.run, dtsweep.report.opening.summary"
    code = f"import sys, {modules}; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_the_heat_map_holds_a_converged_test_and_ends_one_that_was_cut_short(project):
    curves = {5: [0.5, 1], 6: Changing([0, 0.1, 0.2]), 7: [0, 0, 0.25, 0.5, 0.75, 1]}
    (series,) = series_of(made_up(project, "", lambda _: curves.get, evaluate=[5, 6, 7]))
    heat_map = by_size_and_iterations("", *series.lines.values(), 6)
    assert (heat_map.rows, heat_map.columns) == (["7", "6", "5"], ["1", "2", "3", "4", "6"])
    nan = pytest.approx(float("nan"), nan_ok=True)
    assert heat_map.finals == [[0, 0, 0.25, 0.5, 1], [0, 0.1, 0.2, nan, nan], [0.5, 1, 1, 1, 1]]


def test_numeric_choices_of_a_search_are_in_order_of_size():
    assert in_order(["100", "16", "8", "0.5"]) == ["0.5", "8", "16", "100"]
