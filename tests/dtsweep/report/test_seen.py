"""What a reader sees: each chart and each PDF is rendered, and its pixels are counted.

Every line is first given a pure colour of its own, which does not change what covers what.
"""

import io
import itertools
import math
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from dtsweep.report.blocks import Drawing
from dtsweep.report.figures import style
from dtsweep.report.figures.line_styles import LineStyle, _lab
from dtsweep.report.sections import Sections
from tests.browser import IS_FIREFOX, PHONE, opened, plot_of
from tests.dtsweep.made_up import made_up
from tests.dtsweep.report.generated import generated
from tests.project import SEARCH

PURE = [rgb for rgb in itertools.product((0, 128, 255), repeat=3) if np.ptp(rgb) == 255]
ARMS = "arms: {%s}\nseeds: 2\n"
SWEEPS = {
    "two winners": (ARMS % "A: {width: 4}, B: {width: 5}, C: {width: 6}, D: {width: 7}", 6),
    "eight equals": ("grid: {width: [4, 5, 6, 7, 8, 9, 10, 11]}\nseeds: 2", 0),
    "twelve": (ARMS % "A: {}, B: {recall: false}" + "grid: {width: [4, 5, 6], alpha: [0, 1]}", 6),
}
"""Each with the width from which a cell solves every test. The others solve none."""


def tied(project, name):
    text, solving = SWEEPS[name]

    def curve(settings):
        if (name, settings.width) == ("two winners", 4):
            return "diverged"
        return [0, 0.5, *[1] * 30] if settings.width >= solving else [0] * 32

    return made_up(project, text, curve, evaluate=[5, 9, 20])


def pixels_of(picture, count):
    pixels = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"), dtype=int)
    return [int((abs(pixels - rgb).max(axis=2) < 40).sum()) for rgb in PURE[:count]]


def assert_each_is_seen(counts, where):
    """Lines of effects differ in length, so there a few pixels suffice."""
    assert min(counts) > max(counts) / (20 if "effects" in where else 5) > 0, (where, counts)


def assert_distinct(styles, where):
    for one, other in itertools.combinations(styles, 2):
        apart = math.dist(_lab(one.colour), _lab(other.colour))
        assert one.dashes != other.dashes or apart > 35, (where, one, other)


def hexadecimal(rgb):
    return "#{:02x}{:02x}{:02x}".format(*rgb)


@pytest.mark.parametrize("name", SWEEPS)
def test_in_a_pdf_every_series_has_pixels_and_a_style_of_its_own(project, name):
    report = tied(project, name)
    blocks = (block for section in Sections(report) for block in section.blocks)
    drawings = [b for b in blocks if isinstance(b, Drawing) and b.chart and len(b.labels) > 1]
    assert set(drawings[0].labels) == set(report.cells)
    for drawing in drawings:
        (chart, *others), draw = drawing.pages[0].args, drawing.pages[0].func
        assert_distinct(chart.styles.values(), drawing.title)
        pure = zip(chart.styles.items(), PURE, strict=False)
        styles = {label: own._replace(colour=hexadecimal(rgb)) for (label, own), rgb in pure}
        chart = replace(chart, styles=styles)
        with style.laid_out(lambda: draw(chart, *others), "", 6.5, {}) as figure:  # noqa: B023
            if not figure.legends:
                continue  # Each cell has a plot to itself.
            figure.legends[0].set_visible(False)
            for axes in figure.axes[1:]:
                axes.set_visible(False)
            pdf = style.as_pdf(figure)
        png = subprocess.check_output(["pdftoppm", "-png", "-r", "300"], input=pdf)
        shown = set(chart.table[chart.table.subplot == 0].label)
        counts = zip(styles, pixels_of(png, len(styles)), strict=True)
        assert_each_is_seen([count for label, count in counts if label in shown], drawing.title)


def as_style(line):
    red, green, blue = map(int, re.findall(r"\d+", line["color"]))
    return LineStyle(hexadecimal((red, green, blue)), line["dash"])


def check_chart(page, title, labels):
    plot = plot_of(page, title)
    lines = dict(plot.evaluate("box => box.data.map((trace) => [trace.name, trace.line])"))
    assert_distinct([as_style(lines[label]) for label in labels], title)
    recolour = """(box, colours) => Plotly.restyle(box, {
        'line.color': box.data.map(({ name }) => colours[name] ?? 'gray'),
        'marker.color': box.data.map(({ name }) => colours[name] ?? 'gray') }) && 0"""
    plot.evaluate(recolour, dict(zip(labels, map(hexadecimal, PURE), strict=False)))
    assert_each_is_seen(pixels_of(plot.screenshot(), len(labels)), title)


@pytest.mark.parametrize("name", SWEEPS)
def test_on_the_page_every_series_has_pixels_and_a_style_of_its_own(project, name):
    labels = list(tied(project, name).cells)
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html", device_scale_factor=2) as page:
        page.locator("details.folded summary").first.click()
        for title in ("accuracy-against-size", "curves-on-20-bits"):
            check_chart(page, title, labels)
        tips = plot_of(page, title).evaluate("box => box.data.flatMap((trace) => trace.customdata)")
        assert set(tips) <= {0, 0.5, 1}


def test_three_neighbours_that_are_ticked_in_a_large_grid_are_told_apart(project):
    grid = "grid: {width: [%s]}" % ", ".join(map(str, range(4, 24)))  # noqa: UP031
    labels = list(made_up(project, grid, lambda settings: [0.5, 1, 1]).cells)[7:10]
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html", device_scale_factor=2) as page:
        page.get_by_role("button", name="None").first.click()
        for label in labels:
            page.locator("#table-results").get_by_label(label, exact=True).check()
        check_chart(page, "curves-on-9-bits", labels)


def test_a_long_name_is_whole_in_every_figure(project):
    names = [f"Recall of the input and {word} loss in every iteration" for word in ("a", "no")]
    arms = ", ".join(f"{name}: {{width: {4 + n}}}" for n, name in enumerate(names))
    made_up(project, ARMS % arms, lambda settings: [0.5, 1], evaluate=[5, 9])
    project.cli("report", "spec")
    for stem in ("accuracy-against-size", "curves-on-9-bits", "accuracy-by-size-and-iterations"):
        file = project.root / f"reports/spec_files/{stem}.pdf"
        text = " ".join(
            subprocess.check_output(["pdftotext", "-raw", file, "-"], text=True).split()
        )
        assert [name in text for name in names] == [True, True], text


def test_on_a_phone_tips_stay_on_the_screen_and_the_headline_column_is_in_view(project):
    generated(project, "arms")
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html", **PHONE) as page:
        plot = plot_of(page, "accuracy-against-size")
        box = plot.bounding_box()
        for x, y in itertools.product((0.25, 0.5, 0.7, 0.9), (0.2, 0.7)):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            page.wait_for_timeout(120)
            tip = plot.locator(".hoverlayer").bounding_box()
            assert 0 <= tip["x"] < tip["x"] + tip["width"] <= 360
        table = page.locator("#table-results")
        page.locator(".scroll:has(#table-results)").scroll_into_view_if_needed()
        name, headline = (table.locator(s).first.bounding_box() for s in ("th", "[data-headline]"))
        assert 0 <= name["x"] < name["x"] + name["width"] <= headline["x"] + 1
        assert headline["x"] + headline["width"] <= 360
        assert page.locator(".scroll:has(#table-results) + .more").is_visible()


OVERLAPS = """(box) => {
  const texts = [...box.querySelectorAll('.xtick text, .ytick text, .annotation-text')].filter((t) => t.textContent);
  const touch = (a, b) => a.left < b.right && b.left < a.right && a.top + 3 < b.bottom && b.top + 3 < a.bottom;
  return texts.flatMap((a, n) => texts.slice(n + 1)
    .filter((b) => touch(a.getBoundingClientRect(), b.getBoundingClientRect()))
    .map((b) => [a.textContent, b.textContent]));
}"""  # noqa: E501


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desk", "phone"])
def test_no_labels_of_a_search_overlap_and_no_heading_breaks_in_print(project, screen):
    project.run(project.tiny(SEARCH), "--set=search.space.lr={log_uniform: [2e-5, 9e-3]}")
    project.cli("report", "spec")
    with opened(project.root / "reports/spec.html", **screen) as page:
        for plot in page.locator(
            "[id^=figure-each-parameter] .plot, [id^=figure-every] .plot"
        ).all():
            plot.scroll_into_view_if_needed()
            plot.locator(".xtick").first.wait_for()
            assert plot.evaluate(OVERLAPS) == []
        if IS_FIREFOX or screen:
            return
        headings = " ".join(page.locator("th").all_text_contents()).split()
        printed = subprocess.check_output(["pdftotext", "-", "-"], input=page.pdf()).decode()
    assert set(headings) <= set(printed.split())
