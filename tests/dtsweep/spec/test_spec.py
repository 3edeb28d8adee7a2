import subprocess

import pytest

from tests.dtsweep.launch.processes import dtsweep

SUMS = "base: {problem: prefix_sums}\n"
CHESS = "base: {problem: chess, train_data: 1000, batch_size: 10}\n"
SEARCH = SUMS + "search:\n  samples: 4\n  objective: {data: 40}\n  space:\n    "


def only_settings(project, text, *sets):
    (cell,) = project.plan(project.write(text), *sets).sweep.cells
    return cell.settings


@pytest.mark.parametrize(
    ("name", "typed", "value"),
    [
        ("lr", "1e-3", 0.001),
        ("lr", ".003", 0.003),
        ("lr", '"2E-2"', 0.02),
        ("train_examples", "6e5", 600_000),
        ("train_examples", "600_000", 600_000),
        ("train_examples", "600k", 600_000),
        ("train_examples", "1.1M", 1_100_000),
        ("epochs", "010", 10),
        ("alpha", "1", 1.0),
        ("optimizer", "AdamW", "adamw"),
        ("model", "feed-forward", "feedforward"),
        ("clip", "None", None),
        ("clip", "null", None),
        ("recall", '"true"', True),
        ("recall", "off", False),
        ("lr_milestones", "35", (35,)),
        ("lr_milestones", "[]", ()),
    ],
)
def test_a_value_is_read_by_its_settings_type(project, name, typed, value):
    from_file = only_settings(project, f"base:\n  problem: prefix_sums\n  {name}: {typed}\n")
    assert repr(getattr(from_file, name)) == repr(value)
    assert only_settings(project, SUMS, f"{name}={typed}") == from_file


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_spec_may_be_saved_as_windows_saves_it(project, encoding):
    text = "description: Größe\r\nbase:\r\n  problem: mazes\r\n"
    (project.root / "spec.yaml").write_bytes(text.encode(encoding))
    assert project.plan("spec.yaml").sweep.description == "Größe"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            SUMS + "grid:\n  learning_rate: [1]",
            ':3: grid.learning_rate is not a setting. Did you mean "lr"?',
        ),
        (SUMS + "grid: {lr_decay: [step]}", 'Did you mean "scheduler"?'),
        (SUMS + "grid: {lr_schedule: [[1]]}", 'Did you mean "lr_milestones"?'),
        (
            SUMS + "arms:\n  a:\n    train_batch_size: 5",
            ':4: arms.a.train_batch_size is not a setting. Did you mean "batch_size"?',
        ),
        (SUMS + "seed: 3", ':2: seed is not a key here. Did you mean "seeds"?'),
        (SUMS + "lr: 3", ":2: lr is a setting. Put it under base."),
        (
            SUMS + "evaluate:\n- {iteration: 4}",
            ':3: evaluate[0].iteration is not a key here. Did you mean "iterations"?',
        ),
        (SUMS + "resources: {gpus: 1}", 'Did you mean "gpu"?'),
        (SUMS + "resources: {gpu: 1.5}", ':2: resources.gpu is "1.5". Use auto'),
        (SUMS + "resources: {cpu: 1.5}", "whole number"),
        (
            "base:\n  problem: maze",
            ':2: base.problem is "maze", which is not one of its choices. Did you mean "mazes"?',
        ),
        ("seeds: 2", "base.problem is missing. Choose from: prefix_sums, mazes, chess,"),
        (SUMS + "seeds: 1\nseeds: 2", ":3: seeds is already set at spec.yaml:2"),
        (SUMS + "seeds: [1, 1]", "has a seed twice"),
        (
            SUMS + "grid:\n  alpha:\n  - 0\n  - 1.5",
            ':5: grid.alpha[1] is "1.5". Use a number, at least 0 and at most 1.',
        ),
        (SUMS + "grid: {epochs: true}", 'grid.epochs is "true". Use a whole number'),
        (SUMS + "grid: {epochs: 2.5}", "Use a whole number"),
        (SUMS + "grid: {lr: .nan}", 'grid.lr is ".nan"'),
        (SUMS + "grid: {lr: 1e-999}", "above 0"),
        (SUMS + "grid: {lr: 1e999}", "too large"),
        (SUMS + "grid: {lr: '0,01'}", "Write decimals with a point"),
        (SUMS + "grid: {lr: []}", "grid.lr is empty"),
        (SUMS + "grid: [lr]", "grid is a list. Use a mapping"),
        ("base: {problem: mazes, lr: [1, 2]}", "put them under grid"),
        (SUMS + "zip: {width: [4, 8], epochs: [1]}", ":2: zip needs lists of one length"),
        (SUMS + "arms: {a: {lr: 1}}\ngrid: {lr: [2]}", ":2: arms.a.lr is also varied by grid.lr"),
        (SUMS + "grid: {alpha: [0, 1]}\nexclude: [{alpha: 0.5}]", ":3: exclude[0] matches no cell"),
        (SUMS + "exclude: {alpha: 1}", "exclude matches every cell"),
        (SUMS + "arms: {Adam: {}}\nbaseline: adam", 'Did you mean "Adam"?'),
        (SUMS + "name: ../up", ':2: name is "../up", which is not a plain file name'),
        ("extends: spec.yaml", ":1: extends does not end: spec.yaml -> spec.yaml"),
        ("extends: dema", 'Did you mean "demo"?'),
        (
            "base:\n  problem: mazes\n  train_data: 10",
            ":3: base.train_data is 10, but a maze's size is odd",
        ),
        ("base: {problem: mazes}\nevaluate: [{data: 14}]", ":2: evaluate[0].data is 14"),
        (SUMS + "grid: {batch_size: [8001]}", "batch of 8,001 from 8,000 training examples"),
        ("base: {problem: mazes, width: 6, group_norm: yes}", "multiple of 4"),
        (SUMS + "grid: {patch_size: [3]}", "patches of 3 do not tile"),
        (SUMS + "grid: {patch_size: [2]}\nevaluate: 33", "data is 33, but patches of 2"),
        (SUMS + "evaluate: [{data: [[1, 9]]}]", "does not fit prefix_sums"),
        (SUMS + "evaluate: [{data: 8}, {data: 8}]", "Rename or remove one"),
        (SUMS + "evaluate: [{data: 1e12}]", "will not fit in memory"),
        (
            CHESS + "evaluate: [{data: [900, 1100]}]",
            ":2: evaluate[0].data overlaps the run's training examples: 100 of its 200",
        ),
        (CHESS + "evaluate: [{data: 2000}]", "Use a window"),
        (CHESS + "evaluate: [{data: {next: 10}, examples: 11}]", "more than the 10"),
        (SUMS + "grid: {width: 1e6}", "at most 20,000"),
        (SUMS + "grid: {train_examples: 1e10}", "at most 1,000,000,000"),
        (SUMS + "grid: {max_iters: 1e9}", "at most 100,000"),
        (SUMS + "grid: {epochs: 1e9}", "at most 10,000,000"),
        (SUMS + "evaluate: {examples: 1e9}", "at most 100,000,000"),
        (SUMS + "evaluate: {iterations: 1e9}", "at most 1,000,000"),
        (SUMS + "probes: {kind: convergence, iterations: 1e9}", "at most 1,000,000"),
        (SUMS + "evaluate: {data: 512, iterations: {per_size: 1e5}}", "the limit is 1,000,000"),
        (
            "base: {problem: prefix_sums, model: dt_l, batch_size: 1, train_data: 2, "
            "patch_size: 2}",
            "batch",
        ),
        (SUMS + "grid:\n  alpha: 0,0.5,1", "brackets"),
        (SUMS + "grid:\n  optimizer: adam,sgd", "brackets"),
        (SUMS + "grid: {alpha: 0,0.5,1}", "brackets"),
        (SUMS + "grid: {problem.hyp.lr: [1]}", 'Did you mean "lr"?'),
        (SEARCH + "lr: {min: 0.1, max: 1}", "uniform: [low, high]"),
        (SUMS + "seeds: 100_001", "makes 100,001 trials"),
        (SUMS + "seeds: 1e15", "the limit is 100,000"),
        ("base: {problem: mazes\nseeds: 1", ":2: not valid YAML"),
        ("name:\N{NO-BREAK SPACE}a\nseeds: 1", "It has no-break spaces"),
        ("base:\n\tproblem: mazes", "Indent with spaces"),
        ("", "the spec is empty"),
        ("a: " + "[" * 5000, "over 20 levels deep"),
        ("a: &a [*a]", "over 20 levels deep"),
        (
            "a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(15)),
            "over 1 MB",
        ),
        ("#" * 1_000_001, "over 1 MB"),
        (
            SEARCH + "lr: {log_uniform: [1e-2, 1e-3]}",
            ":6: search.space.lr needs log_uniform: [low, high]",
        ),
        (SEARCH + "alpha: {log_uniform: [0, 1]}", "must be above 0"),
        (SEARCH + "alpha: {uniform: [0, 2]}", "at most 1"),
        (SEARCH + "width: {uniform: [4, 8]}", "needs exactly one of: int, choice"),
        (SEARCH + "lr: {loguniform: [1, 2]}", 'Did you mean "log_uniform"?'),
        (SEARCH + "batch_size: {int: [10, 9000]}", ":6: search.space.batch_size makes a batch"),
        (SEARCH + "lr: {choice: [1], when: {lr: 1}}", "depends on itself"),
        (SEARCH + "problem: {choice: [mazes]}", "cannot be searched"),
        (SEARCH + "lr: {choice: [1]}\n  confirm: {seeds: [0, 5]}", "Choose fresh ones"),
        (SUMS + "search: {space: {lr: {choice: [1]}}, samples: 2}", "search.objective is missing"),
    ],
    ids=lambda value: value[-40:],
)
def test_a_mistake_gets_its_place_and_a_way_out_before_anything_is_written(project, text, message):
    ran = project.run(project.write(text))
    assert ran.status == 2
    assert ran.err.startswith("spec.yaml")
    assert message in ran.err
    assert not (project.root / "results").exists()


def test_all_mistakes_come_at_once_and_in_order(project):
    ran = project.cli("plan", project.write("seeds: x\nbase:\n  widht: 1\n  lr: 0\n  lr: 1\n"))
    assert [line.split(":")[1] for line in ran.err.splitlines()] == ["1", "3", "4", "5"]


def test_a_mistake_in_an_extended_spec_names_that_file(project):
    project.write("base:\n  problem: mazes\n  alpha: 7\n", "parent")
    ran = project.cli("plan", project.write("extends: parent.yaml\nbase: {lr: 1}"))
    assert ran.err.startswith("parent.yaml:3: base.alpha")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("lr", "write KEY=VALUE"),
        ("learning_rate=1", '--set: learning_rate is not a setting. Did you mean "lr"?'),
        ("alpha=0,0.5,1", "brackets"),
        ("problem.hyp.lr=1", 'Did you mean "lr"?'),
        ("lr=fast", '--set: lr is "fast"'),
        ("resources.gpu=2.5", '--set: resources.gpu is "2.5"'),
        ("evaluate.4.data=3", "from 0 to 0"),
        ("arms.b.lr=1", 'there is no arm "b"'),
        ("batch_size=999", "--set: batch_size makes a batch of 999"),
    ],
)
def test_a_mistake_in_set_names_the_flag(project, assignment, message):
    ran = project.cli("plan", project.tiny("arms: {a: {}}"), "--set", assignment)
    assert ran.status == 2
    assert message in ran.err


def test_extends_merges_base_and_resources_and_replaces_the_rest(project):
    (project.root / "sub").mkdir()
    parent = "name: other\nbase: {problem: mazes, width: 8, lr: 1}\nresources: {cpu: 2}\n"
    project.write(parent + "grid: {alpha: [0, 1]}\nseeds: 2", "sub/parent")
    child = "extends: parent.yaml\nbase: {lr: 2}\nresources: {gpu: 0}\ngrid: {clip: [3]}"
    sweep = project.plan(project.write(child, "sub/child")).sweep
    (cell,) = sweep.cells
    assert (sweep.name, list(cell.runs)) == ("child", [0, 1])
    assert cell.values(("width", "lr", "alpha", "clip")) == {
        "width": 8,
        "lr": 2,
        "alpha": 0.01,
        "clip": 3,
    }
    assert (cell.resources.cpu, cell.resources.gpu) == (2, 0)


def test_set_reaches_into_the_spec(project):
    spec = project.tiny("arms: {v1.5: {alpha: 0}}")
    sets = ["seeds=[7, 8]", "resources.gpu=0.25", "evaluate.0.iterations=9", "arms.v1.5.alpha=.5"]
    (cell,) = project.plan(spec, *sets).sweep.cells
    assert list(cell.runs) == [7, 8]
    assert (cell.resources.gpu, cell.evaluations[0].iterations, cell.settings.alpha) == (
        0.25,
        9,
        0.5,
    )


def test_anchors_and_merge_keys_work_and_arm_names_stay_text(project):
    spec = project.tiny("arms:\n  no: &a {alpha: 0, lr: 1}\n  1.0: {lr: 2, <<: *a}")
    cells = project.plan(spec).sweep.cells
    assert [(c.arm, c.settings.alpha, c.settings.lr) for c in cells] == [
        ("no", 0, 1),
        ("1.0", 0, 2),
    ]


def test_set_of_an_ablated_setting_leaves_no_arm_with_a_false_name(project):
    spec = project.tiny("ablate: {lr: [0.1, 0.2], clip: [5]}")
    cells = project.plan(spec, "lr=0.3").sweep.cells
    assert [(c.arm, c.settings.lr) for c in cells] == [("baseline", 0.3), ("clip=5", 0.3)]
    (warning,) = project.plan(project.tiny("arms: {fast: {lr: 1}, b: {}}"), "lr=0.3").warnings
    assert "replaces the value in fast" in warning


def test_exclude_is_matched_after_set(project):
    spec = project.tiny("grid: {alpha: [0, 1]}\nexclude: [{optimizer: sgd, alpha: 0}]")
    assert [c.settings.alpha for c in project.plan(spec, "optimizer=sgd").sweep.cells] == [1]
    spec = project.tiny("grid: {alpha: [0, 1]}\nexclude: [{optimizer: adam, alpha: 0}]")
    assert [c.settings.alpha for c in project.plan(spec, "optimizer=sgd").sweep.cells] == [0, 1]


def test_a_trial_that_outgrows_the_machines_memory_is_warned_of(project):
    spec = project.tiny("base: {width: 2000, batch_size: 40, train_data: 512, max_iters: 100}")
    (warning,) = project.plan(spec).warnings
    assert "and this machine has 64" in warning
    assert project.plan(spec, "recompute=true").warnings == ()


def keys(count):
    return ", ".join(f"k{n}: 1" for n in range(count))


AXIS = f"[{', '.join(map(str, range(2, 1000)))}]"
LAUGHS = "".join(f"a{i + 1}: &a{i + 1} {{<<: [{f'*a{i},' * 9}]}}\n" for i in range(9))
HUGE = {
    "bytes": (None, "over 1 MB"),
    "lists": ("a: " + "[" * 900_000, "over 20 levels deep"),
    "mappings": ("a: " + "{a: " * 200_000, "over 20 levels deep"),
    "merges": ("a0: &a0 {x: 1}\n" + LAUGHS, "over 1 MB"),
    "grid": (SUMS + f"grid: {{width: &a {AXIS}, epochs: *a, lr: *a, clip: *a}}", "is 100,000"),
    "seeds": (SUMS + "seeds: 1e18", "is 100,000"),
    "samples": (SEARCH.replace("4\n", "1e12\n", 1) + "lr: {choice: [1]}", "is 100,000"),
    "number": (SUMS + "seeds: 1e999999999", "Use a whole number"),
    "digits": (SUMS + "seeds: " + "9" * 900_000, "too large"),
    "width": (SUMS + "grid: {width: 1e6}", "at most"),
    "depth": (SUMS + "grid: {model: feedforward, max_iters: 1e9, epochs: 1e9}", "at most"),
    "examples": (SUMS + "evaluate: {data: 512, examples: 1e8}", "will not fit in memory"),
    "keys": (f"base: {{{keys(20_000)}}}", "base.k0 is not a setting"),
}


@pytest.mark.parametrize("kind", HUGE)
def test_a_huge_spec_is_refused_within_a_cap_on_memory_and_time(project, kind):
    text, message = HUGE[kind]
    with (project.root / "spec.yaml").open("w") as file:
        file.write(text) if text else file.truncate(2**34)  # It takes no room on the disk.
    capped = 'ulimit -v 1000000 -t 30; OPENBLAS_NUM_THREADS=1 exec "$@"'
    command = ["bash", "-c", capped, "bash", *dtsweep("plan", "spec.yaml")]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 2
    assert message in ended.stderr
    assert len(ended.stderr) < 100_000
