"""The table `results`, the methods appendix, and figures to restyle."""

import re

import pytest
from matplotlib.figure import Figure

from dtsweep import api
from dtsweep.report import methods
from tests.dtsweep.made_up import Changing, made_up, with_finals
from tests.project import SEARCH

FINALS = {
    "Poor": [0.1, 0.11, 0.12, 0.1, 0.11],
    "Best": [0.9, 0.91, 0.92, 0.9, 0.91],
    "Near": [0.95, 0.8, 0.9, 0.85, 0.92],
    "Wild": ["diverged"] * 5,
}


def test_bold_is_the_best_and_all_that_it_does_not_beat_and_divergence_is_named(project):
    with_finals(project, FINALS, evaluate=[9, 5])
    tex = project.cli("export", "spec", "--table=results", "--format=latex").out
    rows = dict(
        re.findall(r"^(\w+) & (.*) \\\\$", tex.replace(r"\penalty5000{}", ""), re.MULTILINE)
    )
    assert [name for name in FINALS if "textbf" in rows[name]] == ["Best", "Near"]
    assert rows["Wild"] == "diverged & diverged"
    table = project.table("results")
    assert [*table.columns] == ["arm", "cell", "5 bits", "9 bits"]
    assert table["9 bits"].tolist() == pytest.approx([0.108, 0.908, 0.884, 0])


def test_a_verdict_on_a_test_that_was_cut_short_says_so_itself(project):
    def curve(settings):
        return Changing([0.1, 0.2 + 0.7 * settings.recall + settings.seed / 100])

    made_up(project, "grid: {recall: [false, true]}\nseeds: 5", curve)
    project.cli("report", "spec")
    assert "<td>better within 2 iterations</td>" in project.report()


def test_report_cells_and_formats_choose_the_files(project):
    with_finals(project, FINALS, "report: {cells: [Best, Poor], formats: [png]}")
    project.cli("report", "spec")
    files = project.root / "reports/spec_files"
    assert {file.suffix for file in files.glob("curves*")} == {".png"}
    assert (files / "curves-on-9-bits.png").read_bytes().startswith(b"\x89PNG")
    assert [name for name in FINALS if name in (files / "results.tex").read_text()] == [
        "Poor",
        "Best",
    ]
    assert all(name in (files / "results.csv").read_text() for name in FINALS)
    assert "The files have the chosen 2 of the 4 cells" in project.report()
    assert "Did you mean" in project.cli("plan", "spec.yaml", "--set=report.cells=[Bets]").err


def test_a_figure_can_be_restyled_narrowed_and_drawn_into_ones_own_axes(project):
    made_up(project, "grid: {width: [4, 5, 6]}", lambda s: [s.width / 10] * 3, evaluate=[5, 9])
    figure = api.figure("spec", "accuracy-against-size", cells=["width=4", "width=6"])
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["width=4", "width=6"]
    figure.axes[0].set_title("Mine")
    figure.savefig(project.root / "mine.pdf")

    mine = Figure(figsize=(5, 2))
    left, right = mine.subplots(1, 2)
    assert api.figure("spec", "curves-on-9-bits", "width=5", ax=right) is mine
    assert {y for line in right.lines for y in line.get_ydata()} == {0.5}
    assert (len(left.lines), mine.get_size_inches().tolist()) == (0, [5, 2])
    for name, cells in (("curves", None), ("curves-on-9-bits", ["width=7"])):
        with pytest.raises(api.UserError, match=r"Did you mean|Choose from"):
            api.figure("spec", name, cells)


def test_the_methods_of_a_search_have_its_records_numbers(project):
    assert project.run(project.tiny(SEARCH)).status == 0
    text = (project.root / "reports/spec_files/methods.md").read_text().replace("\\", "")
    samples, runs = project.table("samples"), project.table("runs")
    winner = runs[runs.stage == "best"]
    for words in (
        "lr: {log_uniform: [1e-3, 1e-1]}",
        f"It had 8 samples ({(samples.state == samples.state[0]).sum()} {samples.state[0]}",
        f"{samples.epochs_spent.sum()} epochs",
        f"max_iters={winner.max_iters.iloc[0]}",
        f"{len(winner)} seeds: {', '.join(map(str, winner.seed))}.",
        "has 40 generated examples, and ran for 5 iterations",
        f"Training {runs[runs.epochs_done > 0].run_id.nunique()} runs took",
    ):
        assert words in text


def test_users_text_in_the_methods_stays_text():
    sections = {"Seeds": ["a_b <i>*c*</i> & 50% \\input{x}"]}
    assert r"a\_b \<i\>\*c\*\</i\> \& 50% \\input{x}" in methods.as_markdown(sections)
    assert r"\input{" not in methods.as_latex(sections, {})
