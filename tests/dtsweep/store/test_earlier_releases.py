"""Folders that earlier releases wrote, with the tables that they printed. Never edit them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from dtsweep.api import load_network
from dtsweep.spec.document import as_yaml

STORED = sorted((Path(__file__).parents[1] / "stored").iterdir())
REMOVED = [
    *("final_low", "final_high", "peak_low", "peak_high"),
    *("difference", "low", "high", "pairs", "ahead", "behind", "sign_test"),
]
RENAMED = {"final": "mean", "fitted_final": "fitted_mean"}
"""These agree because no stored seed diverged."""


@pytest.fixture(params=STORED, ids=lambda folder: folder.name)
def stored(project, request):
    shutil.copytree(request.param, project.root, dirs_exist_ok=True)
    return project


def finished_runs_trained_again(stored, runs):
    """A search now lets more samples finish and adds seeds, but it repeats no stored epoch."""
    done = runs.set_index("run_id").epochs_done.to_dict()
    return [
        e for e in stored.events if e.kind == "epoch" and e.epochs_done <= done.get(e.run_id, 0)
    ]


def test_every_table_is_as_it_was_and_the_report_is_made(stored):
    for file in (stored.root / "tables").iterdir():
        sweep, name = file.stem.split("-")
        before = pd.read_csv(file).drop(columns=REMOVED, errors="ignore")
        for old, new in RENAMED.items():
            if old in before:
                before[new] = before.pop(old)
        if "verdict" in before and "partial" in set(stored.table("runs", sweep).state):
            before["verdict"] = "unfinished"
        pd.testing.assert_frame_equal(stored.table(name, sweep)[before.columns], before)
    assert stored.cli("report", "grid", "search").status == 0


def test_finished_runs_are_reused_and_a_partial_one_goes_on(stored):
    assert (stored.run("results/sweeps/search/best.yaml").status, stored.epochs_trained) == (0, 0)
    before = stored.table("runs", "search")
    assert stored.run("search.yaml").status == 0
    assert not finished_runs_trained_again(stored, before)
    old_defaults = ("--set=evaluate.0.iterations=4", "--set=evaluate.0.allow_overlap=true")
    assert stored.run("grid.yaml", *old_defaults).status == 0
    assert stored.epochs_trained == 1
    # The arrays are now tested on their test files.
    before = pd.read_csv(stored.root / "tables/grid-curves.csv")
    before = before[~before.evaluation.str.startswith("held-out size")]
    keys = [name for name in ("run_id", "iteration", "restarts") if name in before]
    both = before.merge(stored.table("curves", "grid"), on=keys)
    assert len(both) == len(before)
    assert both.position_accuracy_x.tolist() == both.position_accuracy_y.tolist()


def test_a_stored_study_is_found_after_a_change_without_effect(stored):
    before = stored.table("runs", "search")
    studies = stored.store.sweep("search").studies
    upgraded = ("search.yaml", "--set=search.objective.iterations=4")  # It was the default.
    assert stored.run(*upgraded).status == 0
    assert not finished_runs_trained_again(stored, before)
    after = stored.table("runs", "search")
    assert set(after.run_id[after.stage == "search"]) == set(
        before.run_id[before.stage == "search"]
    )
    assert stored.run(*upgraded, "--set=recompute=true", "--set=arms={new: {}}").status == 0
    assert (stored.store.sweep("search").studies, stored.events) == (studies, [])
    assert stored.table("runs", "search").run_id.equals(after.run_id)


def test_a_search_with_a_race_and_a_budget_in_hours_stays_as_it_was_packed(project):
    pack = Path(__file__).parents[1] / "packed" / "timed_search.zip"
    assert project.cli("merge", str(pack)).status == 0
    runs = project.table("runs", "timed")
    assert (set(runs.stage), set(runs.state)) == ({"search", "confirm", "best"}, {"complete"})
    assert runs.base_lr.nunique() == 2
    spec = project.write(as_yaml(project.store.sweep("timed").spec), "timed")
    assert (project.run(spec).status, project.events) == (0, [])


def test_every_net_loads_though_its_classes_are_gone(stored):
    runs = [run for run in stored.store.runs() if run.checkpoint.exists()]
    for file in stored.root.glob("*.py"):
        file.unlink()
    for run in runs:
        saved = torch.load(run.checkpoint, weights_only=True)["best"].values()
        loaded = load_network(run.path.name).state_dict().values()
        torch.testing.assert_close([*loaded], [*saved], rtol=0, atol=0)
    assert runs


def test_runs_and_tests_of_every_kind_keep_their_ids(project):
    shutil.copytree(STORED[0].with_name("release_4be3595"), project.root, dirs_exist_ok=True)
    stored, planned = project.store.sweep("options"), project.plan("options.yaml").sweep
    assert [cell.runs for cell in planned.cells] == [cell.runs for cell in stored.cells]
    before, now = (
        {test.name: test.id for cell in sweep.cells for test in cell.measurements}
        for sweep in (stored, planned)
    )
    assert now.keys() == before.keys()
    # Restarts have since been given other noise, so that their stored results are not reused.
    assert [name for name in now if now[name] != before[name]] == [
        "6 bits, vote of 2 restarts, noise 0.1 every 2"
    ]


def test_a_comment_in_a_stored_runs_class_trains_nothing_and_an_edit_does(project):
    shutil.copytree(STORED[0].with_name("release_c97d454"), project.root, dirs_exist_ok=True)
    (file := project.root / "leaky.py").write_text(f"# A note.\n{file.read_text()}")
    arguments = ("grid.yaml", "--only=own", "--set=evaluate=7")
    assert (project.run(*arguments).status, project.epochs_trained) == (0, 0)
    later = project.write("runs_from: grid\nwhere: {arm: own}\nevaluate: 8", "later")
    assert (project.run(later).status, project.epochs_trained) == (0, 0)
    assert (project.run(*arguments, "--set=tau=0.5").status, project.epochs_trained) == (0, 4)
    file.write_text(file.read_text().replace("+ self.leak", "- self.leak"))
    assert (project.run(*arguments).status, project.epochs_trained) == (0, 4)
