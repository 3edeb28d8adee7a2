"""Accuracy against size, and the labels of cells."""

import re

import pandas as pd
import pytest

from dtsweep.report.figures import sizes
from tests.dtsweep.made_up import made_up
from tests.project import SEARCH


def curve(settings):
    """With recall, a seed takes a quarter of the size in iterations, and one more for each seed."""
    return lambda size: [0] * (size // 4 + settings.seed) + [1 if settings.recall else 4 / size]


def test_the_report_leads_with_the_sizes_and_folds_each_away(project):
    text = "grid: {recall: [false, true]}\nseeds: 1"
    tests = "[{data: 16, examples: 5}, {data: [4, 8]}, {data: 9, checkpoint: last}]"
    (series,) = sizes.series_of(made_up(project, text, curve, evaluate=tests))
    (accuracy,), (needed,) = sizes.accuracy_plot(series.lines), sizes.iterations_plot(series.lines)
    assert [(s.x, s.seeds) for s in accuracy.series] == [
        ([4, 8, 16], [[1], [0.5], [0.25]]),
        ([4, 8, 16], [[1], [1], [1]]),
    ]
    assert [(s.x, s.seeds) for s in needed.series] == [([4], [[2]]), ([4, 8, 16], [[2], [3], [5]])]
    assert (accuracy.trained_sizes, accuracy.log_x) == ([4], True)

    project.cli("report", "spec")
    assert re.findall("(<summary>)?<h2>(.*?)</h2>", project.report())[:5] == [
        ("", "Accuracy against size"),
        ("<summary>", "16 bits"),
        ("", "9 bits, last checkpoint"),
        *(("<summary>", f"{size} bits") for size in (8, 4)),
    ]
    table = pd.read_csv("reports/spec_files/results.csv")[["Arm", "4 bits", "8 bits", "16 bits"]]
    assert table.values.tolist() == [["recall=false", 1, 0.5, 0.25], ["recall=true", 1, 1, 1]]


def test_windows_of_chess_puzzles_are_sizes_too(project):
    project.import_puzzles(120)
    text = "base: {problem: chess, data_source: lichess, train_data: 60}"
    tests = "{data: [[60, 80], [80, 120]]}"
    subject = made_up(project, text, lambda s: lambda window: [60 / window[1]], evaluate=tests)
    (plot,) = sizes.accuracy_plot(sizes.series_of(subject)[0].lines)
    assert (plot.sizes, plot.trained_sizes) == ({70: "60 to\n80", 100: "80 to\n120"}, [60])
    assert plot.series[0].seeds == [[0.75], [0.5]]
    assert project.cli("report", "spec").status == 0


def test_one_size_gets_no_such_section(project):
    tests = "[{data: 9, iterations: 3}, {data: 9, iterations: 4}]"
    assert sizes.series_of(made_up(project, "", lambda s: [1], evaluate=tests)) == []


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("arms: {Recall: {}}\ngrid: {alpha: [0, 1], width: [4]}", ["alpha=0", "alpha=1"]),
        ("arms: {a: {}, b: {recall: false}}\ngrid: {width: [4]}", ["a", "b"]),
        ("arms: {a: {}, b: {grid: {alpha: [0, 1]}}}", ["a", "b (alpha=0)", "b (alpha=1)"]),
        ("arms: {Recall: {}}", ["Recall"]),
    ],
)
def test_a_cells_label_has_only_what_varies(project, text, labels):
    assert list(made_up(project, text, lambda s: [1]).cells) == labels


def test_a_samples_label_has_its_settings_and_the_tables_keep_its_name(project):
    ran = project.run(project.tiny(SEARCH), "--set=search.samples=3")
    shown = ran.out + ran.err + project.report() + project.cli("status", "spec").out
    assert "baseline #" not in shown
    assert re.search(r"#2 \(.*lr=0.0", shown)
    assert project.table("runs").cell[0] == "baseline #0"
