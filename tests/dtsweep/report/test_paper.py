"""The files for a paper, and the `report` section that shapes them."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from dtsweep.analysis.latex import paper_table
from dtsweep.report.figures import curves
from dtsweep.report.figures.chart import Chart
from dtsweep.report.sections import Sections
from dtsweep.text.labels import as_plain_text
from tests.dtsweep.made_up import made_up

ARMS = "arms: {Plain: {recall: false}, Recall: {}}\nseeds: 2\n"
LOOK = r"""
report:
  labels: {Recall: 'Recall, $\alpha=1$'}
  order: [Recall, Plain]
  colors: {Plain: gray}
  width: 3.25
  xscale: log
"""
LONG = [
    f"deep_thinking_with_recall_and_progressive_loss_variant_{n:02}_on_prefix_sums"
    for n in range(10)
]
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


def rising(settings):
    return [0.1, 0.2 + settings.seed / 10, 0.3 + settings.recall / 2]


def texts(file):
    nodes = ElementTree.parse(file).findall(".//{*}text")
    return ["".join(part.strip() for part in node.itertext()) for node in nodes]


def built(folder, inches):
    """Build the folder's tables and figures, and return what is too large or cannot be printed."""
    parts = [rf"\input{{{file.name}}}\clearpage" for file in folder.glob("*.tex")]
    parts += [
        rf"\noindent\includegraphics[width=2in]{{{f.name}}}\par" for f in folder.glob("*.pdf")
    ]
    head = r"\documentclass[12pt]{article}\usepackage{array,booktabs,longtable,graphicx}"
    head += rf"\textwidth={inches}in"
    (folder / "paper.tex").write_text(
        "\n".join([head, r"\begin{document}", *parts, r"\end{document}"])
    )
    subprocess.run(["pdflatex", "-halt-on-error", "paper"], cwd=folder, check=True, input=b"")
    log = (folder / "paper.log").read_text(errors="replace")
    return re.findall(r"Overfull .[hv]box.*\n.*|Missing character.*", log)


def test_the_report_section_changes_the_look_and_no_id(project):
    before = project.plan(project.tiny(ARMS)).sweep.cells
    assert project.plan(project.tiny(ARMS + LOOK)).sweep.cells == before
    subject = made_up(project, ARMS + LOOK, rising, evaluate=[5, 9])
    label = "Recall, \N{GREEK SMALL LETTER ALPHA}=1"
    assert list(subject.cells) == [label, "Plain"]
    blocks = (block for section in Sections(subject) for block in section.blocks)
    charts = {block.title: block.chart for block in blocks if getattr(block, "chart", None)}
    styles = [chart.styles["Plain"] for chart in charts.values() if "Plain" in chart.styles]
    assert {style.colour for style in styles} == {"#808080"}
    assert charts["Curves on 9 bits"].plots[0].log_x

    project.cli("report", "spec")
    assert f"{label} " in project.report()
    assert project.table("summary").arm.unique().tolist() == ["Plain", "Recall"]
    files = project.root / "reports/spec_files"
    assert r"$\alpha=1$" in (files / "accuracy-on-9-bits.tex").read_text()
    for file in files.glob("*.svg"):
        svg = file.read_text()
        assert 'width="234pt"' in svg
        assert min(map(float, re.findall(r"font(?:-size)?:[^;]*?([\d.]+)px", svg))) >= 7
        assert not any(re.search(r"\$|[Tt]ested on|by epoch", text) for text in texts(file))
    assert "italic" in (files / "curves-on-9-bits.svg").read_text().replace("oblique", "italic")


def test_the_cells_of_an_arm_have_shades_of_its_colour(project):
    text = ARMS + "grid: {alpha: [0, 0.5, 1], width: [4, 8]}\nreport: {colors: {Plain: '#ff0000'}}"
    colours = made_up(project, text, rising).appearance.colours
    shades = [colour for label, colour in colours.items() if label.startswith("Plain (")]
    assert len(set(shades)) == 3
    assert all(shade[3:5] == shade[5:] < shade[1:3] for shade in shades)


@pytest.mark.parametrize(
    ("section", "status", "said"),
    [
        ("{colors: {Plain: grue}}", 2, "which is not a colour"),
        ("{colours: {Plain: red}}", 2, 'Did you mean "colors"?'),
        (r"{labels: {Plain: '$\alfa$'}}", 2, "has maths that cannot be drawn"),
        (r'{labels: {Plain: "$\alpha$"}}', 2, "Put maths in single quotes"),
        ("{labels: {Plain: Recall}}", 2, "would read the same as Recall"),
        ("{width: 0}", 2, "report.width"),
        ("{order: [Recal]}", 0, 'Did you mean "Recall"?'),
    ],
)
def test_mistakes_in_the_report_section_are_named(project, section, status, said):
    ran = project.cli("plan", project.tiny(f"{ARMS}report: {section}"))
    assert (ran.status, said in ran.err) == (status, True), ran.err


@needs_latex
@pytest.mark.parametrize(("look", "inches"), [("", 4.77), ("report: {width: 3.25}", 3.25)])
def test_every_table_builds_and_fits_whatever_the_names(project, look, inches):
    arms = [
        "\u03b1=1, \u0394\u03bb",
        "a_b & 50% #1 <$x$>",
        "[\u4e2d\u6587] \u00e9",
        "W" * 70,
        *LONG[:2],
    ]
    listed = ", ".join(f"'{name}': {{width: {4 + n}}}" for n, name in enumerate(arms))
    made_up(
        project, f"arms: {{{listed}}}\nseeds: 2\n{look}", rising, lambda s: s.seed, evaluate=[5, 9]
    )
    project.cli("report", "spec")
    files = project.root / "reports/spec_files"
    assert r"\alpha" in (files / "accuracy-on-9-bits.tex").read_text()
    columns = ["--columns", "mean, seeds", "--format", "latex"]
    (files / "own.tex").write_text(project.cli("export", "spec", "--table=summary", *columns).out)
    assert built(files, inches) == []


@needs_latex
def test_no_character_stops_pdflatex(tmp_path):
    every = "".join(map(chr, [*range(1, 0x250), *range(0x370, 0x410), *range(0x2010, 0x2270)]))
    rows = [every[start : start + 60] for start in range(0, len(every), 60)]
    (tmp_path / "table.tex").write_text(paper_table({"Name": rows, "Other": rows}, (), {}, 4.77))
    assert built(tmp_path, 4.77) == []


def test_arms_that_all_score_little_fill_the_plot(project):
    (groups,) = made_up(project, ARMS, lambda s: [0, 0.02 + 0.03 * s.recall]).panels.values()
    (plot,) = Chart.of([curves.curve_plot(groups, False)], {}).plots
    assert plot.y_max == pytest.approx(0.055)


def test_export_takes_columns_in_the_order_given(project):
    made_up(project, ARMS, rising)
    assert list(project.table("summary", "spec", "--columns", "sd,arm")) == ["sd", "arm"]
    ran = project.cli("export", "spec", "--table", "summary", "--columns", "arm,maen")
    assert (ran.status, 'Did you mean "mean"?' in ran.err) == (2, True)


def test_a_joint_report_replaces_no_other_and_can_have_a_name(project):
    for name in ("one", "other"):
        project.run("tiny.yaml", "--name", name)
    first = project.report("one")
    ran = project.cli("report", "one", "other", "--name", "both")
    assert (ran.err, project.report("one")) == ("", first)
    assert (project.root / "reports/both_files").is_dir()
    assert "one+other.html" in project.cli("report", "one", "other").out
    assert project.report("one") == first


@needs_latex
def test_a_long_table_runs_over_pages_and_its_maths_needs_no_package(tmp_path):
    label = r"$\mathbb{R}^2 \text{ and } \operatorname{tr}$"
    names = [as_plain_text(label), *(f"{LONG[0]} (lr={n})" for n in range(100))]
    table = paper_table({"Arm": names, "Against": names}, (), {names[0]: label}, 4.77)
    (tmp_path / "table.tex").write_text(table)
    assert (built(tmp_path, 4.77), r"$\mathbb{R}^2" in table) == ([], True)
