"""What a researcher and a co-author do with the page, in a real browser."""

import io
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from PIL import Image

from dtsweep.report.figures.style import laid_out
from dtsweep.report.sections import Sections
from dtsweep.store.locks import try_lock
from dtsweep.store.status import trials_of
from tests.browser import IS_FIREFOX, PHONE, downloaded, fits_the_window, opened, plot_of, traces
from tests.dtsweep.made_up import Changing, made_up, record
from tests.dtsweep.report.generated import generated
from tests.project import SEARCH

GRID = "grid: {alpha: [0, 0.25, 0.5, 0.75], width: [4, 8, 12, 16, 20]}\nseeds: 2"
CURVES = "curves-on-9-bits"


def rising(settings):
    return [(n + settings.width + settings.alpha + 2 * settings.seed) / 100 for n in range(60)]


def test_in_a_grid_of_twenty_cells_can_be_chosen_read_and_taken_away(project):
    made_up(project, GRID, rising)
    project.cli("report", "spec")
    (mailed := project.root / "mailed.html").write_text(project.report(), encoding="utf-8")
    with opened(mailed) as page:
        figure, table = page.locator(f"#figure-{CURVES}"), page.locator("table").first
        figure.get_by_label("alpha").select_option("0.5")
        assert list(traces(page, CURVES)) == [f"alpha=0.5, width={n}" for n in range(4, 21, 4)]

        figure.get_by_role("button", name="None").click()
        one, other = "alpha=0, width=4", "alpha=0.75, width=20"
        for label in (one, other):
            table.get_by_label(label).check()
        assert {name: y[0] for name, y in traces(page, CURVES).items()} == {
            one: 0.05,
            other: 0.2175,
        }
        assert list(traces(page, "training-by-epoch")) == [one, other]

        (plot := plot_of(page, CURVES)).hover()
        tip = plot.locator(".hoverlayer .legend")
        tip.wait_for()
        at, low, high = re.fullmatch(
            rf"(\d+){one}: ([\d.]+)%{other}: ([\d.]+)%", tip.text_content()
        ).groups()
        assert (float(low), float(high)) == (int(at) + 4, int(at) + 20.75)

        figure.get_by_label("Seeds").check()
        assert traces(page, CURVES)[f"{one}, seed 1"][0] == 0.06
        figure.get_by_label("Log x").check()
        assert plot_of(page, CURVES).evaluate("box => box.layout.xaxis.type") == "log"

        def span():
            return plot.evaluate("box => box.layout.xaxis.range[1] - box.layout.xaxis.range[0]")

        whole, corner = span(), plot.bounding_box()
        page.mouse.move(corner["x"] + 300, corner["y"] + 100)
        page.mouse.down()
        page.mouse.move(corner["x"] + 500, corner["y"] + 200, steps=4)
        page.mouse.up()
        page.wait_for_selector(f"#figure-{CURVES} button:enabled:text('Zoom out')")
        assert span() < whole / 3
        figure.get_by_role("button", name="Zoom out").click()
        assert span() == pytest.approx(whole)

        beside = project.root / "reports/spec_files"
        for name in (f"{CURVES}-2.pdf", "accuracy-on-9-bits.csv", "accuracy-on-9-bits.tex"):
            assert downloaded(page.locator(f"a[download='{name}']")) == (beside / name).read_bytes()
        svg = ElementTree.fromstring(downloaded(figure.get_by_role("link", name="SVG 1")))
        assert one in {node.text for node in svg.findall(".//{*}text")}
        png = downloaded(figure.get_by_role("link", name="PNG", exact=True))
        assert Image.open(io.BytesIO(png)).width == 6.5 * 480
        svg = ElementTree.fromstring(downloaded(figure.get_by_role("link", name="SVG", exact=True)))
        legend = [node.text for node in svg.iter() if node.get("class") == "legendtext"]
        assert sorted(legend) == [one, other]
        (lines,) = (node for node in svg.iter() if node.get("class") == "scatterlayer mlayer")
        assert sum(node.get("class") == "js-line" for node in lines.iter()) == 6
        data = pd.read_csv(io.BytesIO(downloaded(figure.get_by_role("link", name="Data"))))
        stored = project.table("curves")
        assert data[["cell", "seed", "iteration", "value"]].values.tolist() == (
            stored[stored.cell.isin([one, other])][
                ["cell", "seed", "iteration", "accuracy"]
            ].values.tolist()
        )

        against = page.locator("#table-accuracy-on-9-bits")
        against.get_by_role("button", name="95% interval").click()
        lows = [
            float(t.split("%")[0]) for t in against.locator("td:nth-child(5)").all_inner_texts()
        ]
        assert lows == sorted(lows, reverse=True)
        against.get_by_role("button", name="Arm").click()
        assert against.locator("td:first-child").all_inner_texts() == stored.cell.unique().tolist()

        page.get_by_role("button", name="Dark").click()
        assert plot_of(page, CURVES).evaluate("box => box.layout.paper_bgcolor") == "#151a21"


def test_the_page_and_the_file_have_the_same_lines_bands_and_marks(project):
    curves = ([0.2, 0.4], Changing([0, 0.1, 0.6, 0.7]), "diverged")
    report = made_up(
        project, "seeds: 3\nreport: {colors: {baseline: navy}}", lambda s: curves[s.seed]
    )
    with laid_out(next(iter(Sections(report))).blocks[0].pages[0], "", 6.5, {}) as figure:
        (axes,) = figure.axes
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html") as page:
        (band, *lines), layout = plot_of(page, CURVES).evaluate("box => [box.data, box.layout]")

    assert axes.patches[0].get_xy()[:-1, 1] == pytest.approx(band["y"], abs=1e-6)
    assert len(lines) == 7  # Three seeds, the mean, its dotted end, an arrowhead and a cross.
    for drawn, trace in zip(axes.lines, lines, strict=True):
        assert pytest.approx(np.array([trace["x"], trace["y"]]), abs=1e-6) == drawn.get_xydata().T
        assert (drawn.get_linestyle() == "--") == (trace["line"]["dash"] != "solid")
        assert (drawn.get_marker() != "") == ("markers" in trace["mode"])
        assert to_rgb(drawn.get_color()) == (0, 0, 128 / 255)
        assert trace["line"]["color"] == "rgb(0,0,128)"
    assert [*axes.get_xlim(), *axes.get_ylim()] == layout["xaxis"]["range"] + layout["yaxis"][
        "range"
    ]


@pytest.fixture
def mazes(project):
    text = "base: {problem: mazes, train_data: 3}\nevaluate: {data: 5, examples: 4, iterations: 6}"
    project.run(project.tiny(text + "\ngrid: {alpha: [0, 1]}"), figures=True)
    return project.root / "reports/spec.html"


def test_it_can_be_read_on_a_phone_without_scripts_and_on_paper(mazes, project):
    with opened(mazes, **PHONE) as page:
        plot = plot_of(page, "curves-on-5x5-mazes")
        assert min(tick.bounding_box()["height"] for tick in plot.locator(".xtick").all()) > 11
        plot.hover() if IS_FIREFOX else plot.tap()
        plot.locator(".hoverlayer text").first.wait_for()
        page.locator("#viewer .controls").evaluate("each => each.scrollIntoView()")
        boxes = [canvas.bounding_box() for canvas in page.locator("#viewer .answer canvas").all()]
        shown = [box for box in boxes if box and box["height"]]
        assert {0 < box["y"] < box["y"] + box["height"] < 640 for box in shown} == {True}
        assert fits_the_window(page) == 360

    if IS_FIREFOX:
        return  # Through WebDriver, it can neither turn scripts off nor print.
    with opened(mazes, java_script_enabled=False, color_scheme="dark") as page:
        assert page.locator("figure svg").first.is_visible()
        assert page.locator("a[download$='.pdf']").first.is_visible()

    with opened(mazes) as page:
        page.pdf(path=project.root / "printed.pdf")
        headings = page.locator("th").all_text_contents()
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext")
    text = subprocess.check_output(["pdftotext", "-raw", "printed.pdf", "-"], text=True)
    assert [name for name in headings if name.replace(" ", "") not in "".join(text.split())] == []
    assert all(run_id in "".join(text.split()) for run_id in project.table("runs").run_id)


def test_a_searchs_winner_is_marked_in_its_parallel_coordinates(project):
    ran = project.run(project.tiny(SEARCH), figures=True)
    (winner,) = re.findall(r"Winner: (#\d+)", ran.out)
    with opened(project.root / "reports/spec.html") as page:
        plot = plot_of(page, "every-sample-from-its-settings-to-its-objective")
        widths = dict(plot.evaluate("box => box.data.map((each) => [each.name, each.line.width])"))
        assert len(widths) == 8
        assert [name for name, width in widths.items() if width > min(widths.values())] == [winner]


def test_an_open_page_follows_the_sweep_and_keeps_its_place(project):
    subject = made_up(
        project, "grid: {alpha: [0, 1]}\nseeds: 2", lambda s: "new" if s.seed else [1]
    )
    command = [sys.executable, "-m", "dtsweep", "report", "spec", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            assert watcher.stdout.readline() == "Report: reports/spec.html\n"
            with opened(project.root / "reports/spec.html") as page:
                page.locator("table").first.get_by_label("alpha=0").uncheck()
                page.locator("#figure-training-by-epoch").get_by_label("Log y").check()
                before = plot_of(page, "training-by-epoch").bounding_box()["y"]
                with try_lock(project.store.sweep_folder("spec") / "lock"):
                    for cell in subject.sweeps[0].sweep.cells:
                        record(project.store, cell, 1, [0.5])
                page.wait_for_selector("body[data-ready]:has-text('4 trials: 4 complete')")
                plot = page.locator("#figure-training-by-epoch .plot").first
                assert plot.bounding_box()["y"] == pytest.approx(before, abs=2)
                assert traces(page, "training-by-epoch")["alpha=1"] == [1.5] * 3
                assert "alpha=0" not in traces(page, "training-by-epoch")
                assert plot.evaluate("box => box.layout.yaxis.type") == "log"
            assert watcher.wait(120) == 0
        finally:
            watcher.kill()


TROUBLE = """() => {
  const boxOf = (node) => node.getBoundingClientRect(), found = [];
  for (const plot of document.querySelectorAll(".plot:has(.main-svg)")) {
    const texts = [...plot.querySelectorAll("text")].filter((each) => boxOf(each).width);
    const all = boxOf(plot), boxes = texts.map(boxOf), name = (at) => texts[at].textContent;
    boxes.forEach((a, at) => {
      const out = [all.left - a.left, a.right - all.right, all.top - a.top, a.bottom - all.bottom];
      if (Math.max(...out) > 2) found.push(`${name(at)} is cut`);
      boxes.slice(0, at).forEach((b, other) => {
        const shared = [b.right - a.left, a.right - b.left, b.bottom - a.top, a.bottom - b.top];
        if (Math.min(...shared) > 2) found.push(`${name(at)} is over ${name(other)}`);
      });
    });
  }
  if (document.documentElement.scrollWidth > innerWidth) found.push("the page is too wide");
  return found;
}"""


def luminance(colour):
    channels = np.array(re.findall(r"\d+", colour)[:3], dtype=float) / 255
    return 0.05 + channels**2.2 @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize("shape", ["arms", "arms and an axis"])
def test_on_a_phone_in_the_dark_nothing_is_cut_covered_or_faint(project, shape):
    generated(project, shape, sizes=(8, 9, 1000))
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html", color_scheme="dark", **PHONE) as page:
        page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = true))")
        plots = page.locator(".plot").all()
        for plot in plots[:8] + plots[-3:]:
            plot.scroll_into_view_if_needed()
            plot.locator(".main-svg").first.wait_for()
        assert page.evaluate(TROUBLE) == []
        colours = page.locator(".js-line").evaluate_all(
            "all => all.map((each) => each.style.stroke)"
        )
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        assert min(map(luminance, colours)) > 4 * luminance(paper)


def test_a_tip_has_only_values_that_were_measured_where_it_points(project):
    arms = """arms:
  Fixed: {}
  Few: {halting: act, grid: {tau: [0.001, 0.01]}}
  Many: {halting: act, width: 8, grid: {tau: [0.1, 1]}}"""
    made_up(project, arms, lambda s: [s.width / 10] * s.width)
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html") as page:
        for title in ("error-and-steps-against-tau-on-9-bits", CURVES):
            box = (plot := plot_of(page, title)).bounding_box()
            plot.hover(position={"x": box["width"] - 40, "y": box["height"] * 0.55})
            plot.locator(".hoverlayer .hovertext").wait_for()
            assert "Few" not in plot.locator(".hoverlayer").text_content()


def test_the_viewer_has_every_arm_ends_on_the_last_frame_and_takes_any_right_path(project):
    arms = (
        "arms: {Here: {}, Elsewhere: {width: 8, evaluate: {data: 7, examples: 1, iterations: 3}}}"
    )
    tests = "evaluate: {data: 5, examples: 1, iterations: 6}"
    project.run(project.tiny(f"base: {{problem: mazes, train_data: 3}}\n{arms}\n{tests}"))
    for trial in trials_of(project.store.sweep("spec").cells, project.store):
        (measured,) = trial.measured.values()
        right = replace(measured.snapshots, right_at=(2,))
        project.store.run(trial.run_id).save_measured(replace(measured, snapshots=right))
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html") as page:
        caption = page.locator("#viewer .answer figcaption").first
        for label, last in (("Here, seed 0", 6), ("Elsewhere, seed 0", 3)):
            page.select_option("#viewer select", label=label)
            assert page.inner_text("#viewer output") == f"Iteration {last}"
            assert caption.inner_text().endswith("wrong")
        page.locator("#viewer input").fill("1")
        assert caption.inner_text().endswith("solved")
