"""`seeds: {start, most}`."""

import pytest

from dtsweep.analysis.more_seeds import with_current_seeds
from dtsweep.spec.field_types import GrowingSeeds
from tests.dtsweep.made_up import with_finals

REAL = """
arms: {a: {}, twin: {lr: 1.01e-2}, wild: {optimizer: sgd, lr: 1e15, clip: null}}
base: {epochs: 2}
evaluate: {data: 2, examples: 50}
seeds: {start: 2, most: 6}
"""


@pytest.mark.parametrize(
    ("finals", "counts"),
    [
        ({"a": [0] * 16, "b": [1] * 16}, [4, 4]),
        ({"a": [0] * 16, "b": [1] * 16, "c": [0, 0, 0, 0.1] * 4}, [16, 4, 16]),
        ({"a": [0] * 16, "b": [1] * 16, "c": [0.5, 0.1, 0.5, 0.1] * 4}, [8, 4, 8]),
        ({"a": [0] * 16, "b": [1] * 16, "c": [0.9, 1] * 8}, [4, 16, 16]),
        ({"a": [0] * 16, "b": [1] * 16, "c": [1] * 16}, [4, 4, 4]),
    ],
    ids=["settled", "open", "settled at 8", "open for the lead", "tied for the lead"],
)
def test_only_cells_in_an_open_comparison_get_more_whatever_the_store_holds(
    project, finals, counts
):
    with_finals(project, finals, seeds="{start: 4, most: 16}")
    sweep = with_current_seeds(project.plan("spec.yaml").sweep, 4, project.store)
    assert ([len(cell.runs) for cell in sweep.cells], sweep.growing) == (counts, False)


def test_p_is_multiplied_by_the_looks(project):
    with_finals(project, {"a": [0] * 6, "b": [1] * 6}, seeds="{start: 2, most: 6}")
    (row,) = project.table("comparisons").itertuples()
    assert row.p_adjusted == pytest.approx(3 * row.p_value)
    assert [GrowingSeeds(4, most).looks for most in (4, 5, 8, 9, 16, 17)] == [1, 2, 2, 3, 3, 4]


def test_however_often_it_is_interrupted_it_ends_as_one_that_was_not(project):
    spec = project.tiny(REAL)
    project.run(spec, "--results", "whole")
    whole, trained = project.epochs_trained, 0
    project.halt = lambda job, event: project.epochs_trained == 5
    while project.run(spec).status:
        trained += project.epochs_trained
        assert not project.json("status", "spec")["finished"]
    assert trained + project.epochs_trained == whole
    for name in ("summary", "comparisons"):
        assert project.table(name).equals(project.table(name, "spec", "--results", "whole"))
    assert project.table("summary").seeds.max() == 6
    assert project.json("status", "spec")["finished"]
    assert not (project.root / "results/sweeps/spec/earlier").exists()


def test_a_failed_trial_holds_the_next_look_back_until_it_is_done(project):
    spec = project.tiny(REAL)
    obstacle = project.store.run(project.plan(spec).sweep.cells[0].runs[0]).checkpoint
    obstacle.mkdir(parents=True)
    assert (project.run(spec).status, len(project.table("runs"))) == (1, 6)
    obstacle.rmdir()
    assert project.run(spec).status == 0
    assert len(project.table("runs")) > 6


def test_plan_shows_the_least_and_the_most(project):
    project.run("tiny.yaml")
    planned = project.json("plan", spec := project.tiny(REAL))
    assert (len(planned["trials"]), planned["most_trials"]) == (6, 18)
    assert planned["seconds"] < planned["most_seconds"]
    assert "With every seed, it is 18 trials, 18 of them to do" in project.cli("plan", spec).out
    project.run(spec)
    assert "With every seed" not in project.cli("plan", spec).out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seeds: {start: 4}", "Give it both start and most"),
        ("seeds: {start: 1, most: 4}", "a start of at least 2"),
        ("seeds: {start: 4, most: 3}", "a most that is no smaller"),
        ("seeds: {start: 4, most: 1e9}", "the limit is 100,000"),
        (
            "seeds: {start: 2, most: 4}\n"
            "search: {space: {lr: {choice: 1}}, samples: 1, objective: {data: 5}}",
            "cannot grow in a search",
        ),
    ],
)
def test_a_wrong_use_is_refused(project, text, message):
    ran = project.cli("plan", project.tiny(text))
    assert (ran.status, message in ran.err) == (2, True)
