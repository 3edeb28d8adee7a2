import subprocess
import sys

import pytest

from dtcore.config.parts import built_in_settings_of
from dtcore.methods import ACT, PonderNet, Progressive, Unrolled
from dtcore.networks.transformer import Transformer
from dtcore.networks.trm import TRM
from dtcore.problems import settings_for
from dtcore.problems.group_products import GroupProducts
from dtcore.problems.sudoku import Sudoku
from dtsweep.store.ids import run_id


def labels(project, text, *sets):
    return [cell.label for cell in project.plan(project.tiny(text), *sets).sweep.cells]


def test_arms_are_crossed_with_the_grid_their_own_grid_and_zip(project):
    text = """
arms: {Adam: {}, SGD: {optimizer: sgd, grid: {clip: [1, 2]}}}
grid: {alpha: [0, 1]}
zip: {max_iters: [2, 3], train_data: [4, 6]}
exclude: [{optimizer: sgd, alpha: 0}, {arm: Adam, max_iters: 3}]
"""
    assert labels(project, text) == [
        "Adam (alpha=0, max_iters=2, train_data=4)",
        "Adam (alpha=1, max_iters=2, train_data=4)",
        "SGD (alpha=1, clip=1, max_iters=2, train_data=4)",
        "SGD (alpha=1, clip=1, max_iters=3, train_data=6)",
        "SGD (alpha=1, clip=2, max_iters=2, train_data=4)",
        "SGD (alpha=1, clip=2, max_iters=3, train_data=6)",
    ]


def test_ablate_changes_one_thing_at_a_time(project):
    sweep = project.plan(project.tiny("ablate: {clip: [null], batch_size: [5, 10]}")).sweep
    assert [(c.arm, c.settings.clip, c.settings.batch_size) for c in sweep.cells] == [
        ("baseline", 1, 20),
        ("clip=null", None, 20),
        ("batch_size=5", 1, 5),
        ("batch_size=10", 1, 10),
    ]
    assert sweep.baseline == "baseline"


def test_set_wins_over_an_axis_and_leaves_no_twin_cells(project):
    assert labels(project, "grid: {alpha: [0, 1], clip: [1, 2]}", "alpha=.5") == [
        "clip=1",
        "clip=2",
    ]


def test_an_arm_may_have_its_own_problem_evaluations_and_resources(project):
    text = """
resources: {cpu: 2}
arms:
  sums: {}
  mazes: {problem: mazes, train_data: 5, evaluate: 7, resources: {gpu: 0.5}}
"""
    sums, mazes = project.plan(project.tiny(text)).sweep.cells
    assert [e.name for e in sums.evaluations + mazes.evaluations] == ["4 bits", "7x7 mazes"]
    assert (sums.settings.alpha, mazes.settings.alpha) == (1, 0.01)
    assert (mazes.resources.cpu, mazes.resources.gpu, sums.resources.gpu) == (2, 0.5, "auto")


def test_without_evaluate_a_run_is_tested_at_its_own_difficulty(project):
    (cell,) = project.plan(project.write("base: {problem: mazes}")).sweep.cells
    (test,) = cell.evaluations
    assert (test.selection.data, test.selection.count, test.iterations) == (9, 1000, 60)


def test_next_follows_each_training_range_under_one_name(project):
    text = "base: {problem: chess}\ngrid: {train_data: [1k, 2k]}\nevaluate: {data: {next: 50}}"
    tests = [cell.evaluations[0] for cell in project.plan(project.write(text)).sweep.cells]
    assert [test.selection.data for test in tests] == [(1000, 1050), (2000, 2050)]
    assert {test.name for test in tests} == {"the next 50"}


def test_a_milestone_or_warm_up_past_the_end_gets_a_warning(project):
    ran = project.cli("plan", project.tiny("base:\n  lr_milestones: [3]\n  warmup_epochs: 4"))
    assert ran.status == 0
    assert "spec.yaml:3: base.lr_milestones" in ran.err
    assert "spec.yaml:4: base.warmup_epochs" in ran.err


def test_missing_data_leaves_ids_null_and_stops_a_run(project):
    ran = project.cli("plan", "chess_quick")
    assert ran.status == 0
    assert "dtsweep data import" in ran.err
    assert {trial["run_id"] for trial in project.json("plan", "chess_quick")["trials"]} == {None}
    assert project.run("chess_quick").status == 2


def test_a_window_past_the_data_is_refused(project):
    project.import_puzzles(120)
    ran = project.cli("plan", "chess_quick", "--set", "train_data=100")
    assert ran.status == 2
    assert 'reaches example 10,100, but "lichess" has 120' in ran.err


def test_plan_says_what_is_new_what_is_reused_and_how_long(project):
    spec = project.tiny("grid: {alpha: [0, 1]}")
    assert project.json("plan", spec)["seconds"] is None
    project.run(spec)
    assert project.json("plan", spec)["seconds"] == 0
    planned = project.json("plan", spec, "--set", "seeds=2")
    assert [(t["settings"]["seed"], t["state"]) for t in planned["trials"]] == [
        (0, "complete"),
        (1, "new"),
    ] * 2
    assert planned["seconds"] > 0
    shown = project.cli("plan", spec, "--set", "seeds=2", "--set", "evaluate=5").out
    assert "Varies: alpha" in shown
    assert "2 runs to train, 2 reused, of which 2 still to evaluate." in shown


def test_measure_gives_a_time_without_earlier_runs_and_writes_nothing(project):
    assert project.json("plan", "tiny.yaml", "--measure")["seconds"] > 0
    assert sorted(path.name for path in project.root.iterdir()) == ["tiny.yaml"]


def test_reading_commands_load_neither_torch_nor_ray(project):
    project.run("tiny.yaml")
    script = """
import sys
from dtsweep.cli.app import app
for command in ("--help", "list", "status", "status tiny",
                "export tiny --table summary", "report tiny", "data list"):
    app(command.split(), standalone_mode=False)
sys.exit(", ".join({"torch", "ray", "optuna"} & sys.modules.keys()) or 0)
"""
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


SUMS = settings_for("prefix_sums")


def test_ids_never_drift(project):
    """Users' stores are found by these. If this fails, read the head of store/ids.py."""
    text = "base: {problem: prefix_sums}\nevaluate: [{}, {data: 48, iterations: 60}]"
    (cell,) = project.plan(project.write(text)).sweep.cells
    ids = (cell.runs[0], *(test.id for test in cell.evaluations))
    assert ids == ("fwidliuavqfm4mvm", "nvhocnptxvl7zpki", "hwwk6fururijecib")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"alpha": 1}, {"alpha": 1.0}),
        ({"scheduler": "cosine"}, {"scheduler": "cosine", "lr_milestones": (5,), "lr_factor": 0.5}),
        ({}, {"lr_milestones": (100, 60, 150)}),
        ({"scheduler": "constant"}, {"lr_milestones": ()}),
        ({"warmup_epochs": 0}, {"warmup_epochs": 1}),
        ({"model": "feedforward"}, {"model": "feedforward", "lr_throttle": True}),
        ({}, {"recompute": True}),
        ({"data_source": "a"}, {"data_source": "b"}),
    ],
)
def test_settings_with_one_effect_have_one_id(one, other):
    assert run_id(SUMS.changed(**one), "data") == run_id(SUMS.changed(**other), "data")


def test_every_setting_with_an_effect_changes_the_id():
    words = {"problem": "mazes", "model": "feedforward", "optimizer": "adamw"}
    words |= {
        "code": "edited",
        "scheduler": "cosine",
        "precision": "auto",
        "lr_milestones": (1,),
        "halting": "act",
    }
    words |= {"train_mix": (3,), "init_from": "parent", "layout": "[1, 3]", "ema": 0.5}
    words |= dict.fromkeys(("val_data", "val_iterations", "val_examples", "held_out"), 7)
    words |= dict.fromkeys(("beta1", "beta2"), 0.5) | {"ghost_batch_size": 5}
    of_halting = (
        built_in_settings_of(ACT) | built_in_settings_of(PonderNet)
    ).keys() - built_in_settings_of(Progressive).keys()
    unused = {"data_source", "recompute", "input_bits", *of_halting}
    unused |= {"curriculum", "scattered", "loops", "method", "momentum"}  # These are tried apart.
    unused |= {
        n
        for part in (Transformer, TRM, Unrolled, GroupProducts, Sudoku)
        for n in built_in_settings_of(part)
    } - {"recall", "label_smoothing", "stablemax"}
    ids = [run_id(SUMS, "data"), run_id(SUMS, "other data")]
    for name in {*SUMS.flat(), "code", "layout"} - unused:
        old = getattr(SUMS, name)
        new = words.get(name) or (not old if isinstance(old, bool) else old + 1)
        ids.append(run_id(SUMS.changed(**{name: new}), "data"))
    ids.append(run_id(SUMS.changed(train_mix=(3,), curriculum=True), "data"))
    assert len(set(ids)) == len(ids)


def test_every_setting_of_a_looped_run_changes_the_id():
    changes = {
        "layers": 2,
        "heads": 2,
        "causal": False,
        "window": 1,
        "positions": "none",
        "prelude": 1,
        "coda": 1,
        "depth": "uniform",
        "head_start": 1,
        "gradient_steps": 2,
        "supervise": "all",
        "state_noise": 1,
        "carry": False,
        "segments": 2,
        "group": "a5",
        "recall": False,
    }
    usual = settings_for("group_products", method="unrolled", carry=True)
    runs = [usual, *(usual.changed(**{name: value}) for name, value in changes.items())]
    assert len({run_id(run, "data") for run in runs}) == len(runs)


def test_plan_says_what_float32_costs_on_a_gpu(project):
    def says(text):
        return "half the peak speed" in " ".join(
            project.cli("plan", project.tiny(text)).out.split()
        )

    assert says("resources: {gpu: 1}")
    assert not says("resources: {gpu: 0}")
    assert not says("resources: {gpu: 1}\nbase: {precision: auto}")
