"""`search.budget`. A budget in hours is tested against a clock that each epoch moves on."""

import re
import time

import pytest

SEARCH = """
base: {epochs: 6}
search:
  space: {lr: {log_uniform: [1e-3, 1e-1]}, width: {choice: [2, 4]}}
  objective: {data: 5, iterations: 4, examples: 30}
"""
ARMS = "arms: {a: {}, b: {recall: false}}"


@pytest.fixture
def clock(project, monkeypatch):
    """An epoch takes a minute for each unit of width, and nothing else takes any time."""

    class Clock:
        now = 0.0

    def on_event(job, event):
        if event.kind in ("started", "epoch"):  # The next epoch is trained before the next event.
            stops = (*job.rungs, job.runs[event.run_id].epochs)
            if event.kind == "started" or event.epochs_done not in stops:
                Clock.now += 60 * job.runs[event.run_id].width
        return False

    project.halt = on_event
    monkeypatch.setattr(time, "monotonic", lambda: Clock.now)
    return Clock


def test_a_budget_of_epochs_covers_every_run_and_is_shared_equally(project):
    spec = project.tiny(ARMS + SEARCH + "  budget: {epochs: 200}")
    assert "a budget of 200 epochs" in project.cli("plan", spec).out
    ran = project.run(spec)
    runs = project.table("runs")
    assert 170 <= project.epochs_trained == runs.epochs_done.sum() <= 200
    assert runs.groupby("arm").epochs_done.sum().max() <= 100
    assert set(runs.stage) == {"search", "confirm", "best"}
    assert not set(runs[runs.stage == "best"].seed) & set(runs[runs.stage != "best"].seed)
    assert "unequal" not in ran.out
    shares = [int(share) for share in re.findall(r"\] (\d+)%", ran.err)]
    assert shares == sorted(shares)
    assert 0 <= shares[0] < 10 < 60 < shares[-1] <= 100
    assert " left  " in ran.err
    assert (project.run(spec).status, project.events) == (0, [])
    assert project.json("plan", spec)["samples_to_draw"] == 0


def test_a_budget_of_hours_is_kept_over_several_launches(project, clock):
    spec, launches = project.tiny(ARMS + SEARCH + "  budget: {hours: 12}"), 0
    assert "ends within 12.0 h" in project.cli("plan", spec).out
    while not launches or not project.json("status", "spec")["finished"]:
        assert project.run(spec, "--max-hours=5").status == 0
        launches += 1
    assert launches == 3
    assert 9 * 3600 < clock.now <= 12 * 3600
    runs = project.table("runs")
    assert runs[runs.stage == "best"].groupby("arm").size().min() >= 2
    minutes = (runs.epochs_done * runs.width).groupby(runs.arm).sum()
    assert minutes.max() < 1.3 * minutes.min()
    assert (project.run(spec).status, project.events) == (0, [])

    before = len(project.table("samples"))
    project.run(spec, "--set=search.budget.hours=24")
    assert len(project.table("samples")) > before
    assert clock.now <= 24 * 3600


def test_a_budget_too_short_for_any_sample_ends_on_time_and_says_so(project, clock):
    spec = project.tiny(SEARCH + "  budget: {hours: 0.1}")
    assert "Stopped by search.budget" in project.run(spec).err
    assert "none of its samples finished. Raise search.budget." in " ".join(
        project.run(spec).out.split()
    )
    assert project.events == []


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "search.samples is missing. Add it, or a limit such as `budget: {hours: 2}`."),
        ("  budget: {hours: 1, epochs: 50}", "search.budget needs either `hours` or `epochs`"),
        ("  budget: {}", "search.budget needs either `hours` or `epochs`"),
        ("  budget: {hours: 0}", "above 0"),
        ("  budget: {hour: 1}", 'Did you mean "hours"?'),
        ("  budget: {epochs: 17}", "Raise it to 18 or more."),
    ],
)
def test_a_wrong_budget_is_refused(project, line, message):
    ran = project.cli("plan", project.tiny(SEARCH + line))
    assert ran.status == 2
    assert message in " ".join(ran.err.split())
