import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest

from dtsweep.report.curves import curve_data
from dtsweep.tables import Results
from dtsweep.words import percent

NAMES = ["<b>x</b>", "=1+1", "a_b & 50%", "$x$", "_hidden", "[red]"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        self.texts.append((self.tags[-1] if self.tags else None, data.strip()))


def results(project):
    return Results(project.store.sweep("spec"), project.store)


def test_the_summary_is_worked_out_from_each_seeds_curve(project):
    project.run(project.tiny("seeds: 3"))
    curves = ([0, 1, 1, 1, 1], [0, 0.2, 0.4, 1, 0], [0, 0, 0, 0, 1])
    for trial, curve in zip(results(project).trials, curves, strict=True):
        project.store.run(trial.run_id).save_measured(
            replace(trial.measured["4 bits"], accuracy=curve)
        )
    (row,) = project.table("summary").to_dict("records")
    expected = {"seeds": 3, "peak": 1, "peak_iteration": 4, "peak_low": 0.2924, "peak_high": 1}
    expected |= {"final": 0.6667, "final_low": 0.0943, "final_high": 0.9916}
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)

    line = curve_data(results(project).groups[0])
    assert line.mean.tolist() == pytest.approx([0, 0.4, 1.4 / 3, 2 / 3, 2 / 3])
    assert (line.trained_to, line.low[-1]) == (2, row["final_low"])
    project.cli("report", "spec")
    assert "9.4% to 99.2%" in project.report()


def test_the_tables_have_the_columns_that_scripts_rely_on(project):
    project.run(project.tiny("grid: {alpha: [0, 1]}"))
    promised = {
        "runs": "run_id arm state seed lr lr_milestones epochs_done train_accuracy val_accuracy "
        "train_seconds node device",
        "curves": "run_id arm seed evaluation data iteration accuracy examples steps",
        "history": "run_id epoch loss grad_norm lr val_accuracy",
        "summary": "arm alpha evaluation data seeds peak peak_iteration final",
    }
    for (name, columns), rows in zip(promised.items(), (2, 10, 6, 2), strict=True):
        table = project.table(name)[columns.split()]
        assert len(table) == rows
        assert table.notna().all(axis=None)
    assert project.table("curves").iteration.tolist() == [1, 2, 3, 4, 5] * 2


def test_a_feed_forward_net_is_a_level_line(project):
    project.run(project.tiny("base: {model: feedforward}"))
    curves = project.table("curves")
    assert curves.iteration.tolist() == [1, 2]
    line = curve_data(results(project).groups[0])
    assert line.level
    assert line.mean.tolist() == [curves.accuracy.iloc[-1]] * 5


def test_the_page_is_offline_and_users_text_stays_text(project):
    arms = "".join(f"  '{name}': {{}}\n" for name in NAMES)
    spec = project.tiny(f"description: <script>x</script>\nseeds: 2\narms:\n{arms}")
    ran = project.run(spec, figures=True)
    page = Page(project.report())
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert "script" not in page.tags
    assert ("text", "Training range") in page.texts
    for name in NAMES:
        assert page.texts.count(("text", name)) == 2  # In the legend, and over its own plot.
        assert ("td", name) in page.texts
        assert name in ran.out
    assert project.table("summary").arm.tolist() == [n.replace("=", "'=") for n in NAMES]
    latex = project.cli("export", "spec", "--table", "summary", "--format", "latex").out
    assert r"a\_b \& 50\%" in latex
    assert r"\$x\$" in latex
    assert len({len(re.findall(r"(?<!\\)&", row)) for row in latex.splitlines() if "&" in row}) == 1


def test_runs_that_diverged_or_never_ran_are_named_and_not_averaged(project):
    spec = project.tiny(
        "arms: {ok: {}, boom: {optimizer: sgd, lr: 1e15, clip: null}, idle: {alpha: 0}}"
    )
    assert project.run(spec, "--only", "ok", "--only", "boom").status == 0
    summary = project.table("summary")
    assert summary[["seeds", "diverged", "unfinished"]].values.tolist() == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
    assert summary.final.isna().tolist() == [False, True, True]
    for text in ("1 trial diverged", "boom, seed 0", "1 trial had not finished", "one seed"):
        assert text in project.report()


def test_a_report_of_several_sweeps_is_named_after_the_first(project):
    project.run(project.tiny("grid: {max_iters: [1, 2, 3], alpha: [0, .5, 1]}", "many"))
    project.run(project.tiny())
    assert project.cli("report", "spec", "many").status == 0
    page = Page(project.report())
    assert page.tags.count("svg") == 2
    assert ("text", "spec: baseline") in page.texts
    assert 'Did you mean "many"?' in project.cli("report", "mny").err


def test_only_all_is_100_percent():
    assert [percent(x) for x in (0, 0.0001, 0.9999, 1)] == ["0.0%", "0.1%", "99.9%", "100.0%"]
