"""A grid and a search are stepped through their states, and each page is held to the records."""

import html
import re

import pytest

from dtsweep.cli import report as command
from dtsweep.store.status import trials_of
from tests.dtsweep.made_up import made_up, record
from tests.project import SEARCH

JUDGED = {"better", "worse", "tied", "both_solve", "neither_solves", "undecided"}


@pytest.fixture(autouse=True)
def _without_pictures(monkeypatch):
    monkeypatch.setattr("dtsweep.report.files.render", lambda *_: {"svg": b"", "pdf": b""})


def words_on(project):
    page = re.sub(r"(?s)<(script|style)\b.*?</\1>|<[^>]*>", " ", project.report())
    return " ".join(html.unescape(page).split())


def test_a_grid_has_no_verdict_and_no_bold_until_its_last_seed_is_in(project):
    text = "grid: {recall: [false, true], alpha: [0, 1]}\nseeds: 6"
    cells = made_up(project, text, lambda settings: "new", evaluate=[5, 9]).sweeps[0].sweep.cells
    for seed in range(6):
        for cell in cells:
            record(project.store, cell, seed, [0.1 + 0.8 * cell.settings.recall + seed / 100])
        project.cli("report", "spec")
        page, is_last = words_on(project), seed == 5
        verdicts = {*project.table("comparisons").verdict, *project.table("effects").verdict}
        assert (
            (verdicts <= JUDGED and "better" in verdicts) if is_last else verdicts == {"unfinished"}
        )
        assert (" better " in page, "Bold marks" in page) == (is_last, is_last)
        assert ("Nothing is settled" in page, f"({seed + 1} of 6)" in page) == (not is_last,) * 2
        assert f"{4 * (seed + 1)} complete" in page
        assert project.table("results")["9 bits"].max() == pytest.approx(0.9 + seed / 200)


def test_a_search_says_only_what_its_records_do_at_every_step(project):
    spec = project.tiny(SEARCH + "  confirm: {top: 2, seeds: 2}")
    store, seen = project.store, set()

    def look(job, event):
        if event.kind not in ("started", "done"):
            return
        sweep = store.sweep("spec")
        trials = trials_of(sweep.cells, store)
        running = any(trial.state == "running" for trial in trials)
        more_seeds = any(cell.sample.more_seeds for cell in sweep.candidates)
        if (state := (bool(sweep.finalists), more_seeds, running)) in seen:
            return
        seen.add(state)
        command.make_report(["spec"], None, project.folders, watch=False)
        page = words_on(project)
        assert "Run it again" not in page
        assert "best.yaml" not in page or store.winners_file("spec").exists()
        assert (" winner " in page.partition("Every sample of spec")[2][:2000]) == bool(
            sweep.finalists
        )
        assert ("running" in page.partition("Caveats")[0]) == running

    project.halt = look
    assert project.run(spec).status == 0
    assert {(False, False, True), (False, True, True), (True, True, True)} <= seen
    samples = project.table("samples")
    (winner,) = store.sweep("spec").finalists
    assert samples[samples.winner]["sample"].tolist() == [winner.sample.number]


def test_a_stopped_search_says_how_to_go_on_and_that_nothing_runs(project):
    project.halt = lambda job, event: project.epochs_trained == 3
    project.run(project.tiny(SEARCH))
    project.cli("report", "spec")
    assert "Run it again to go on" in words_on(project)
    assert "1 running" not in words_on(project)


def test_watch_waits_for_a_sweep_that_has_not_started(project, monkeypatch):
    monkeypatch.setattr(command.time, "sleep", lambda _: made_up(project, "", lambda _: [1]))
    ran = project.cli("report", "spec", "--watch")
    assert (ran.status, "Waiting for the sweep" in ran.err) == (0, True)
    assert "1 complete" in words_on(project)
