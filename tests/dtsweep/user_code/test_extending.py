"""A user's own problem and model: the manual's examples, and what can go wrong with them."""

import json

import jsonschema
import numpy as np
import pytest
import torch
import yaml
from scipy import ndimage

from dtcore.data import generate
from dtsweep.analysis.table_names import TableName
from dtsweep.api import load_network
from dtsweep.store.columns import RESERVED_COLUMNS
from tests.manual import EXTENDING, blocks, write_own_classes

FLOOD = """\
base:
  problem: flood:Flood
  model: gated:Gated
  train_data: 3
  train_examples: 25
  batch_size: 10
  width: 4
  max_iters: 2
  epochs: 2
evaluate: [{data: 5, iterations: 3, examples: 6}]
"""
RUNNING_SUM = """
import numpy as np
from dtcore.problems import GeneratedProblem

class RunningSum(GeneratedProblem):
    channels, dimensions, classes = 3, 1, 3
    defaults = {"train_data": 3, "max_iters": 2, "width": 16, "lr": 1e-2, "train_examples": 1000}

    def generate(self, size, count, stream):
        return (stream.random_raw((count, size)) % 3).astype(np.uint8)

    def encode(self, rows):
        inputs = np.eye(3, dtype=np.float32)[rows].transpose(0, 2, 1)
        return inputs, (rows.cumsum(axis=1) % 3).astype(np.uint8)
"""


@pytest.fixture
def manual(project):
    write_own_classes(project.root)
    project.write(FLOOD)
    return project


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def run_ids(project, *sets):
    flags = [f"--set={assignment}" for assignment in sets]
    return [trial["run_id"] for trial in project.json("plan", "spec.yaml", *flags)["trials"]]


def test_the_examples_are_under_50_lines():
    assert max(len(text.splitlines()) for text in blocks(EXTENDING, "python")) < 50


def test_the_example_problem_marks_the_centres_component(manual):
    manual.plan("spec.yaml")
    inputs, targets = generate("flood:Flood", 7, 50, walls=0.4).encode()
    assert inputs[:, 0].mean() == pytest.approx(0.6, abs=0.03)
    for planes, target in zip(inputs, targets, strict=True):
        labels, _ = ndimage.label(planes.any(axis=0))
        np.testing.assert_array_equal(target, labels == labels[3, 3])


def test_the_example_specs_train_with_act_probes_and_a_report(manual):
    small = ["train_data=5", "train_examples=1000", "epochs=3", "batch_size=10", "max_iters=4"]
    small += ["lr=3e-3", "evaluate={data: 5, iterations: 6, examples: 50}"]
    specs = [text for text in blocks(EXTENDING, "yaml") if "flood:Flood, train_data" in text]
    problem, model = (manual.write(text, f"n{i}") for i, text in enumerate(specs))
    assert manual.run(problem, *(f"--set={assignment}" for assignment in small)).status == 0
    assert manual.table("summary", "n0").walls.tolist() == [0.2, 0.4]
    assert manual.table("summary", "n0").peak.min() > 0.5

    brief = [f"--set={assignment}" for assignment in (*small, "train_examples=50")]
    assert manual.run(model, *brief, figures=True).status == 0
    runs = manual.table("runs", "n1")
    assert runs.reach.fillna(0).tolist() == [0, 1, 2, 1]
    assert (manual.table("summary", "n1").steps < 6).tolist() == [False, False, False, True]
    assert set(manual.table("probes", "n1").run_id) == set(runs.run_id)
    assert all(word in manual.report("n1") for word in ("reach=2", "size 5", "convergence"))
    assert load_network(runs.run_id[2]).propose.kernel_size == (5, 5)


def test_a_problem_may_have_more_than_two_classes_and_its_own_defaults(project):
    (project.root / "sums.py").write_text(RUNNING_SUM)
    spec = project.write("base: {problem: sums:RunningSum, batch_size: 20}")
    assert project.run(spec, figures=True).status == 0
    assert project.table("summary").peak[0] > 0.9
    assert project.table("runs")[["width", "epochs"]].values.tolist() == [[16, 10]]


def test_every_kind_of_probe_takes_a_users_model(manual):
    kinds = ["alignment", "bit_flip", "perturb", "convergence"]
    after = {"bit_flip": {"after": 1}, "perturb": {"after": 1, "mode": "noise"}}
    probes = [{"kind": k, "iterations": 3, "examples": 4} | after.get(k, {}) for k in kinds]
    spec = manual.tiny(yaml.safe_dump({"base": {"model": "gated:Gated"}, "probes": probes}))
    assert manual.run(spec).status == 0
    assert manual.table("probes").kind.unique().tolist() == kinds


def test_own_settings_are_searched_and_the_winner_is_a_spec_that_is_already_trained(manual):
    search = "{space: {walls: {uniform: [0.1, 0.5]}, reach: {int: [0, 2]}}, samples: 3,"
    manual.write(f"{FLOOD}search: {search} pruner: none, objective: {{data: 3, examples: 5}}}}")
    assert manual.run("spec.yaml", figures=True).status == 0
    assert manual.table("samples").walls.between(0.1, 0.5).tolist() == [True] * 3
    assert (manual.run("results/sweeps/spec/best.yaml").status, manual.epochs_trained) == (0, 0)


def test_an_own_setting_changes_the_id_only_where_it_has_an_effect(manual):
    assert run_ids(manual, "walls=0.3", "reach=1") == run_ids(manual)
    assert len({*run_ids(manual), *run_ids(manual, "walls=0.5"), *run_ids(manual, "reach=2")}) == 3
    both = run_ids(manual, "grid={model: [dt, gated:Gated], reach: [1, 2]}")
    assert len(set(both)) == 3


@pytest.mark.parametrize("name", ["flood.py", "gated.py", "helpers/deep.py"])
def test_an_edit_makes_new_runs_and_undoing_it_finds_the_old_ones(manual, name):
    (manual.root / "helpers").mkdir()
    (manual.root / "helpers/__init__.py").write_text("from . import deep")
    (manual.root / "helpers/deep.py").write_text("SCALE = 1\n")
    edit(
        manual.root / "gated.py",
        "        return self.head",
        "        import helpers\n        return self.head",
    )
    manual.run("spec.yaml")
    before = (file := manual.root / name).read_text()

    file.write_text(f"{before}SCALE = 2\n")
    assert (manual.run("spec.yaml").status, manual.epochs_trained) == (0, 2)
    assert len({copy.read_text() for copy in manual.root.glob(f"results/code/*/{name}")}) == 2
    file.write_text(before)
    assert (manual.run("spec.yaml").status, manual.epochs_trained) == (0, 0)


def test_an_edited_problem_gets_new_examples(manual):
    edit(manual.root / "flood.py", "draws >= self.walls", "draws >= 2")
    manual.run("spec.yaml")
    edit(manual.root / "flood.py", "draws >= 2", "draws >= 0")
    manual.run("spec.yaml")
    assert {np.load(file).mean() for file in manual.root.glob("data/**/*train*.npy")} == {0, 1}


def test_results_open_without_the_code_and_other_code_cannot_measure_them(manual):
    manual.run("spec.yaml")
    later = manual.write("runs_from: spec\nevaluate: {data: 7, examples: 3}", "later")
    assert (manual.run(later).status, manual.epochs_trained) == (0, 0)
    before = manual.table("summary")
    edit(manual.root / "gated.py", "tanh", "sin")
    assert "was trained with other code" in manual.run(later).err

    for name in ("flood.py", "gated.py"):
        (manual.root / name).unlink()
    assert manual.table("summary").equals(before)
    assert [manual.cli(command, "spec").status for command in ("report", "status")] == [0, 0]


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("spec.yaml", "flood:", "flod:", ":2: base.problem names flod:Flood, which cannot be used"),
        ("spec.yaml", "flood:", "flood.py:", "without a folder or .py"),
        ("spec.yaml", ":Flood", ":Flod", "flood.py has no class or function Flod"),
        ("spec.yaml", "gated:Gated", "flood:Flood", "must be a subclass of Network"),
        ("spec.yaml", "flood:Flood", "gated:Gated", "must be a subclass of GeneratedProblem"),
        ("spec.yaml", "width: 4", "wals: 0.5", 'Did you mean "walls"?'),
        ("spec.yaml", "width: 4", "reach: far", ':7: base.reach is "far". Use a whole number'),
        ("flood.py", "import numpy", "import numpi", "No module named 'numpi' ("),
        ("flood.py", "def encode(self, rows):", "def encode(", "SyntaxError"),
        ("flood.py", "def encode", "def decode", "Flood lacks the methods: encode"),
        (
            "flood.py",
            "walls: float",
            "width: float",
            "Its setting width has a name that dtsweep uses",
        ),
        ("flood.py", "walls: float = 0.3", "walls: tuple = ()", "cannot hold its setting walls"),
        ("flood.py", "channels = 2", "channels = 1", "are float32 (2, 2, 3, 3), not float32 (2, 1"),
        ("flood.py", "float32), wet", "float32), 2 * wet", "A target is 2, but `classes` is 2"),
        ("flood.py", "stream.random_raw", "np.random.PCG64().random_raw", "from its stream alone"),
        ("flood.py", "    channels = 2", "    defaults = {'widht': 2}\n    channels = 2", "widht"),
        ("gated.py", "self.head(state)", "state", "`read` gives (2, 4, 3, 3), not (2, 2, 3, 3)"),
        ("gated.py", "gate.sigmoid()", "gate.sigmod()", "gated.py:29)"),
    ],
    ids=lambda value: value[-25:],
)
def test_a_mistake_in_a_class_gets_one_message_before_training(manual, file, old, new, message):
    edit(manual.root / file, old, new)
    ran = manual.run("spec.yaml")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1), ran.err
    assert message in ran.err
    assert not (manual.root / "results").exists()


def test_the_schema_can_include_a_classs_settings(manual):
    spec = {"base": {"problem": "flood:Flood"}, "grid": {"walls": [0.1, 0.2]}}
    jsonschema.validate(spec, json.loads(manual.cli("schema", "flood:Flood").out))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(spec, json.loads(manual.cli("schema").out))


def test_two_folders_with_modules_of_one_name_each_get_their_own(project):
    for name, scale in (("one", "1"), ("two", "0")):
        (folder := project.root / name).mkdir()
        write_own_classes(folder)
        edit(folder / "gated.py", "self.head(state)", f"self.head(state) * {scale}")
        project.write(f"name: {name}\n{FLOOD}", f"{name}/spec")
    for name in ("one", "two", "one"):
        assert project.run(f"{name}/spec.yaml").status == 0
    assert project.epochs_trained == 0
    assert project.table("history", "two").loss.tolist() == pytest.approx([np.log(2)] * 2)
    silent = [
        not load_network(project.table("runs", name).run_id[0]).read(torch.ones(1, 4, 3, 3)).any()
        for name in ("one", "two")
    ]
    assert silent == [False, True]


@pytest.mark.parametrize("name", ["count", "size", "stream", "settings", "rows", "x", "value"])
def test_a_setting_may_have_the_name_of_one_of_our_arguments(manual, name):
    edit(manual.root / "flood.py", "walls", name)
    manual.write(f"{FLOOD}grid: {{{name}: [0.2, 0.4]}}\nprobes: {{kind: convergence, examples: 2}}")
    assert manual.run("spec.yaml").status == 0
    assert manual.table("summary")[name].tolist() == [0.2, 0.4]
    assert all(manual.cli("export", "spec", "--table", table).status == 0 for table in TableName)


@pytest.mark.parametrize("name", ["pareto", "mean", "ema", "space", "report"])
def test_a_setting_cannot_have_the_name_of_a_column_a_section_or_a_common_setting(manual, name):
    edit(manual.root / "flood.py", "walls", name)
    ran = manual.cli("plan", "spec.yaml")
    assert ran.status == 2
    assert "spec.yaml:2: " in ran.err
    assert f"Its setting {name} has a name that dtsweep uses" in ran.err


def test_every_column_that_stands_beside_settings_is_reserved(manual):
    search = "space: {walls: {uniform: [0.2, 0.4]}}, samples: 2, objective: {data: 4}"
    assert manual.run(manual.write(f"{FLOOD}search: {{{search}}}")).status == 0
    columns = {name for table in ("runs", "summary", "samples") for name in manual.table(table)}
    assert columns - {*manual.store.sweep("spec").setting_names(), "seed"} == RESERVED_COLUMNS - {
        "planned_epochs",
        "sweep",
    }


def test_recompute_changes_no_bit_of_a_net_with_batch_norm(manual):
    edit(
        manual.root / "gated.py",
        "self.head =",
        "self.norm = nn.BatchNorm2d(width)\n        self.head =",
    )
    edit(manual.root / "gated.py", "[state, context]", "[self.norm(state), context]")
    weights = []
    for recompute in ("false", "true"):
        ran = manual.run("spec.yaml", f"--set=recompute={recompute}", f"--results={recompute}")
        assert ran.status == 0
        weights.append(load_network(*run_ids(manual), results=recompute).state_dict())
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_recompute_is_refused_for_a_net_whose_step_keeps_a_count_outside_itself(manual):
    file = manual.root / "gated.py"
    file.write_text(file.read_text() + "\nCALLS = []\n")
    edit(
        file,
        "gate, proposal =",
        "CALLS[:] = [*CALLS, 0] if done else [0]\n        gate, proposal =",
    )
    edit(file, "proposal.tanh()", "(proposal * len(CALLS)).tanh()")
    assert manual.cli("plan", "spec.yaml").status == 0
    assert "it learns other weights" in manual.cli("plan", "spec.yaml", "--set=recompute=true").err
