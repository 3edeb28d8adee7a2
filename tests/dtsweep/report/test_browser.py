"""The report in a real browser, and the files beside it."""

import io
from base64 import b64decode
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dtcore.data import generate
from dtsweep.api import trace
from dtsweep.store.status import trials_of
from tests.browser import fits_the_window, opened, plot_of

NAMES = ["<b>x</b>", "=1+1", "a_b & 50%", "$x$", "_hidden", "[red]", "</script>"]


@pytest.fixture
def hostile(project):
    arms = "".join(f"  '{name}': {{width: {4 + n}}}\n" for n, name in enumerate(NAMES))
    text = f"description: <script>x</script>\narms:\n{arms}"
    ran = project.run(project.tiny(f"{text}seeds: 2"))
    assert all(name in ran.out for name in NAMES)
    for number, trial in enumerate(trials_of(project.store.sweep("spec").cells, project.store)):
        something_to_sort = replace(trial.measured["4 bits"], accuracy=[(5 * number % 13) / 12] * 5)
        project.store.run(trial.run_id).save_measured(something_to_sort)
    assert project.cli("report", "spec").status == 0
    return project.root / "reports"


@pytest.fixture
def page(hostile):
    with opened(hostile / "spec.html") as page:
        yield page


def test_the_page_works_offline_and_users_text_stays_text(page, project):
    table = page.locator("#table-accuracy-on-4-bits")

    def column(number):
        return table.locator(f"td:nth-child({number})").all_inner_texts()

    assert column(1) == NAMES
    assert set(NAMES) < set(page.locator("svg").first.locator("text").all_text_contents())
    plot_of(page, "curves-on-4-bits").hover()
    tip = page.locator(".hoverlayer .legendtext").all_text_contents
    page.wait_for_selector(".hoverlayer .legendtext")
    assert [line.rpartition(": ")[0] for line in tip()] == NAMES
    assert "<script>x</script>" in page.inner_text("body")

    peaks = project.table("summary").set_index(pd.Index(NAMES)).peak
    assert peaks.nunique() > 2
    table.get_by_role("button", name="Peak").first.click()
    assert peaks[column(1)].is_monotonic_decreasing
    table.get_by_role("button", name="Peak").first.press("Enter")
    assert peaks[column(1)].is_monotonic_increasing

    frames = set()
    for film in range(len(NAMES)):
        page.select_option("#viewer select", index=film)
        for frame in (0, 4):
            page.locator("#viewer input").fill(str(frame))
            assert page.inner_text("#viewer output") == f"Iteration {frame + 1}"
            words = page.locator("#viewer .answer figcaption").first.inner_text()
            picture = page.locator("canvas").nth(1).evaluate("canvas => canvas.toDataURL()")
            target = page.locator("canvas").nth(2).evaluate("canvas => canvas.toDataURL()")
            assert (picture == target) == words.endswith("solved")
            frames.add(picture)
    assert len(frames) > 1
    page.select_option("#viewer select", index=0)
    assert page.inner_text("#viewer output") == "Iteration 5"

    page.set_viewport_size({"width": 360, "height": 700})
    assert fits_the_window(page) == 360


def test_the_files_for_a_paper_keep_users_text_as_text(hostile):
    files = hostile / "spec_files"
    svg = ElementTree.parse(files / "curves-on-4-bits.svg")
    assert set(NAMES) < {node.text for node in svg.findall(".//{*}text")}
    assert (files / "curves-on-4-bits.pdf").read_bytes().startswith(b"%PDF")
    arms = pd.read_csv(files / "accuracy-on-4-bits.csv").Arm
    assert arms.tolist() == [name.replace("=", "'=") for name in NAMES]
    latex = (files / "accuracy-on-4-bits.tex").read_text().replace(r"\penalty5000{}", "")
    for escaped in (r"a\_b \& 50\%", r"\$x\$", r"\textless{}b\textgreater{}x", "{[}red]"):
        assert escaped in latex


def test_the_viewer_writes_out_tokens_and_counts_the_wrong_classes(project):
    base = (
        "problem: group_products, group: s5, width: 8, train_examples: 40, epochs: 1, max_iters: 2"
    )
    project.run(
        project.write(f"base: {{{base}}}\nevaluate: {{data: 20, iterations: 3, examples: 4}}")
    )
    wrong = project.table("misses").wrong_positions[0]
    with opened(project.root / "reports/spec.html") as page:
        page.evaluate("""() => {
          window.written = [];
          CanvasRenderingContext2D.prototype.fillText = (text) => written.push(text.slice(0, -1));
        }""")
        page.locator("#viewer input").fill("2")
        assert (
            page.locator("#viewer .answer figcaption")
            .first.inner_text()
            .endswith(f": {wrong} wrong")
        )
        page.evaluate("written.length = 0")
        page.locator("#viewer select").dispatch_event("change")
        inputs, targets = (
            batch[0].tolist() for batch in generate("group_products", 20, 1, group="s5").encode()
        )
        assert page.evaluate("written")[:41] == ["\u25b8", *map(str, inputs[1:] + targets[1:])]
        assert page.locator("#viewer .key:visible").inner_text().startswith("A right answer is")


def test_the_viewer_draws_a_maze_pixel_for_pixel_with_its_path_in_blue(project):
    tests = "evaluate: {data: 7, examples: 1, iterations: 2}"
    project.run(project.tiny(f"base: {{problem: mazes, train_data: 3}}\n{tests}"))
    run_id = project.table("runs").run_id[0]
    inputs, targets, *_ = trace(run_id, data=7, iterations=1, examples=1)
    maze = 255 * np.moveaxis(np.asarray(inputs[0]), 0, -1)
    with opened(project.root / "reports/spec.html") as page:
        given, _, goal = (
            page.locator("#viewer canvas").nth(n).evaluate("canvas => canvas.toDataURL()")
            for n in range(3)
        )
    on_path = np.asarray(targets[0]).reshape(*maze.shape[:2], 1)
    for url, expected in ((given, maze), (goal, np.where(on_path, (0, 114, 178), maze))):
        drawn = np.asarray(Image.open(io.BytesIO(b64decode(url.partition(",")[2]))))[..., :3]
        side = len(drawn) // len(maze)
        assert np.array_equal(drawn, expected.repeat(side, 0).repeat(side, 1))
