"""Run folders as forks and everyday use of upstream's code leave them."""

import json
import shutil

import pytest

from tests.dtsweep.datasets.upstream.test_runs import upstream_run


def run_with(folder, stats=(), **hyp):
    upstream_run(folder, **hyp)
    file = folder / "stats.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | dict(stats)))


def imported(project, folder="runs"):
    return project.cli("import", str(folder), "--name", "spec")


def test_only_runs_that_were_tested_alike_are_compared(project):
    run_with(project.root / "runs/a", {"test_acc": {"5": 50, "10": 90}})
    run_with(project.root / "runs/b", {"test_acc": {"5": 10}})
    run_with(project.root / "runs/c", {"test_acc": {"5": 0, "10": 50}}, alpha=0)
    assert imported(project).status == 0
    assert project.table("comparisons")[["arm", "lead"]].values.tolist() == [
        ["DT-Recall", pytest.approx(-0.4)]
    ]
    assert project.table("summary").unfinished.sum() == 0


@pytest.mark.parametrize("key", ["train_mode", "weight_decay"])
def test_any_key_that_varies_tells_cells_apart(project, key):
    for name, value, accuracy in (("a", 0.5, 90), ("b", 0.25, 10)):
        run_with(project.root / "runs" / name, {"test_acc": {"5": accuracy}}, **{key: value})
    assert imported(project).status == 0
    summary = project.table("summary")
    assert summary[[key, "seeds", "mean"]].values.tolist() == [[0.5, 1, 0.9], [0.25, 1, 0.1]]
    assert project.cli("report", "spec").status == 0


def test_keys_that_only_name_or_repeat_a_run_leave_one_cell(project):
    for seed in (1, 2):
        run_with(project.root / f"runs/{seed}", seed=seed, save_period=seed, train_mode="same")
    imported(project)
    assert project.table("summary").seeds.tolist() == [2]


def test_the_weights_of_a_net_with_an_unknown_option_are_left_out(project):
    run_with(project.root / "runs/a")
    config = project.root / "runs/a/.hydra/config.yaml"
    config.write_text(config.read_text().replace("width: 8", "width: 8\n    recall_relu: true"))
    ran = imported(project)
    assert ("0 with weights" in ran.out, "recall_relu" in ran.err) == (True, True)


def test_accuracies_may_be_single_numbers(project):
    run_with(project.root / "runs/a", {"train_acc": 80, "val_acc": 60.5})
    assert imported(project).status == 0
    assert project.table("runs")[["train_accuracy", "val_accuracy"]].values.tolist() == [
        [0.8, 0.605]
    ]


def test_a_run_without_its_config_is_named(project):
    for name in ("one", "two"):
        run_with(project.root / "runs" / name)
    shutil.rmtree(project.root / "runs/two/.hydra")
    ran = imported(project)
    assert (ran.status, "runs/two has no .hydra/config.yaml" in ran.err) == (2, True)


def test_links_are_followed_once_and_a_tests_folder_is_skipped_with_a_notice(project):
    run_with(project.root / "elsewhere/a")
    run_with(project.root / "runs/testing-a", {"model_path": "elsewhere/a"})
    (project.root / "runs/testing-a/model_best.pth").unlink()
    (project.root / "runs/link").symlink_to(project.root / "elsewhere")
    (project.root / "runs/loop").symlink_to(project.root / "runs")
    ran = imported(project)
    assert ("Imported 1 run," in ran.out, "testing-a is left out" in ran.err) == (True, True)


def test_the_real_cases(project, shared):
    cases = shared / "cases"
    imported(project, cases / "other_test_iterations")
    assert project.table("comparisons")[["arm", "lead"]].values.tolist() == [
        ["DT-Recall", pytest.approx(-0.4)]
    ]
    assert project.json("status", "spec")["finished"]
    imported(project, cases / "unknown_setting")
    assert sorted(project.table("summary")["mean"]) == [0.1, 0.9]
    assert "recall_relu" in imported(project, cases / "extra_relu").err
    assert imported(project, cases / "plain_numbers").status == 0
    assert "training-two" in imported(project, cases / "no_config").err
    ran = project.cli("data", "import", str(cases / "lichess_db_puzzle.csv.bz2"), "--name", "old")
    assert "Imported 200 puzzles" in ran.out


@pytest.mark.parametrize(
    ("old", "new"), [("prefix_sums", "graphs"), ("dt_net_recall_1d", "dt_gnn")]
)
def test_the_curves_of_a_forks_own_problem_or_net_are_imported(project, old, new):
    run_with(project.root / "runs/a", {"test_acc": {"5": 50, "10": 90}})
    config = project.root / "runs/a/.hydra/config.yaml"
    assert old in config.read_text()
    config.write_text(config.read_text().replace(old, new))
    assert imported(project).status == 0
    runs = project.table("runs")
    assert (new in (runs.problem[0], runs.model[0]), runs.parameters.isna().all()) == (True, True)
    assert project.table("curves").accuracy.tolist() == [0.5, 0.9]
    assert project.cli("report", "spec").status == 0
    assert not project.store.run(runs.run_id[0]).checkpoint.exists()
    later = project.cli("plan", project.write("runs_from: spec", "later"))
    assert (later.status, "no run that can be measured" in later.err) == (2, True)
