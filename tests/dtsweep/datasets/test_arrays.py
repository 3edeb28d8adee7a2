import json

import numpy as np
import pytest
import torch

from dtcore.data import splits_for
from dtsweep.api import load_network
from dtsweep.datasets import arrays
from dtsweep.store.catalog import Catalog
from tests.manual import write_own_classes
from tests.project import running_maximum
from tests.weights import assert_resumes

SPEC = "base: {problem: arrays, data_source: mine, width: 8, max_iters: 3, batch_size: 20, "
SPEC += "epochs: 3, lr: 0.02%s}\n"
CLEAN = running_maximum(20, 4, 1)


def changed(name, value, at=(7, 1)):
    array = CLEAN[name].astype(float)
    array[at] = value
    return CLEAN | {name: array}


def test_arrays_train_and_are_scored_on_every_test_size_where_they_count(project):
    assert "No test example occurs in training" in project.import_arrays().out
    assert_resumes(project, project.write(SPEC % ""))
    curves = project.table("curves").query("iteration == 6").set_index("data")
    assert curves.examples.to_dict() == {4: 20, 6: 30}

    network, test = load_network(curves.run_id[6]), running_maximum(30, 6, 2)
    state = network.advance(*network.start(torch.tensor(test["inputs"]).float()), 0, 6)
    right = (network.read(state).argmax(dim=1).numpy() == test["targets"])[:, 1:]
    assert 0 < right.all(axis=1).mean() == pytest.approx(curves.accuracy[6])
    assert right.mean() == pytest.approx(curves.position_accuracy[6])


@pytest.mark.parametrize("halting", ["none", "act", "ponder"])
def test_a_grid_of_two_classes_runs_with_probes_and_a_search_and_is_drawn(project, halting):
    def grids(seed):
        inputs = np.random.default_rng(seed).random((40, 1, 4, 6))
        return {"inputs": inputs, "targets": inputs[:, 0] > 0.5, "scored": inputs[:, 0] > 0.1}

    project.import_arrays(train_4=grids(0), test_4=grids(1), test_6=grids(2))
    text = SPEC % f", patch_size: 2, halting: {halting}"
    text += "evaluate: {data: 6, examples: 20, rule: settled}\nprobes: {kind: perturb, data: 4}\n"
    text += "search: {space: {clip: {choice: 1}}, samples: 1, objective: {data: 6, examples: 20}}"
    ran = project.run(project.write(text))
    assert ran.status == 0, ran.err + ran.out
    assert "Watching a net think" in project.report()


@pytest.mark.parametrize(
    "form",
    [
        CLEAN | {"inputs": np.asfortranarray(CLEAN["inputs"].astype(">f4"))},
        CLEAN | {"targets": CLEAN["targets"].astype(float), "scored": CLEAN["scored"].astype(int)},
        CLEAN | {"targets": np.where(CLEAN["scored"], CLEAN["targets"], -1)},
        CLEAN | {"inputs": np.where(CLEAN["inputs"] == 0, -0.0, CLEAN["inputs"]), "ids": [1]},
    ],
)
def test_the_same_examples_saved_another_way_are_the_same_set(project, form):
    project.import_arrays()
    np.savez_compressed(project.root / "mine_files/test-4.npz", **form)
    (project.root / "mine_files/test-4.npz").rename(project.root / "mine_files/Test_04.NPZ")
    (project.root / "mine_files/._test-6.npz").write_bytes(b"from a Mac")
    assert project.cli("data", "import", "mine_files", "--name", "other").status == 0
    fingerprints = [data_set["fingerprint"] for data_set in project.json("data", "list")]
    assert fingerprints[:3] == fingerprints[3:]


@pytest.mark.parametrize(
    ("part", "cause"),
    [
        (CLEAN | {"inputs": CLEAN["inputs"][:, 0]}, "Add the channels' axis"),
        (CLEAN | {"inputs": CLEAN["inputs"].swapaxes(1, 2)}, "add `--channels last`"),
        (CLEAN | {"inputs": CLEAN["inputs"][:, :1]}, "All need the same channels"),
        ({"inputs": CLEAN["inputs"], "targets": CLEAN["targets"][:, 0]}, "All need one form"),
        (CLEAN | {"targets": CLEAN["targets"][1:]}, "must count the examples"),
        (CLEAN | {"scored": CLEAN["scored"][0]}, "scored has the shape (4,)"),
        ({"inputs": CLEAN["inputs"], "labels": CLEAN["targets"]}, 'has no array "targets"'),
        (CLEAN | {"targets": np.array([{}] * 20)}, "targets holds pickled Python objects"),
        (CLEAN | {"targets": CLEAN["targets"].astype(str)}, "Use real numbers"),
        (changed("inputs", np.nan), "in example 7, inputs has a NaN"),
        (changed("inputs", 1e60), "in example 7, inputs has a NaN, or an infinity"),
        (changed("targets", np.nan), "in example 7, targets has a NaN"),
        (changed("targets", 0.5), "in example 7, a target is not a whole number"),
        (changed("targets", -1), "To leave a position out, use scored"),
        (changed("scored", 0, at=7), "in example 7, no position is scored"),
        ({name: array[:0] for name, array in CLEAN.items()}, "It is empty"),
    ],
)
def test_a_wrong_file_is_named_with_its_cause_and_nothing_is_kept(project, part, cause):
    ran = project.import_arrays(test_9=part)
    assert ran.status == 2
    assert "test-9.npz" in ran.err
    assert cause in ran.err
    assert not list((project.root / "data").iterdir())


def test_a_cut_or_misnamed_file_is_refused(project):
    assert "name it train-N.npz" in project.import_arrays(valid=CLEAN).err
    (file := project.root / "mine_files/valid.npz").write_bytes(file.read_bytes()[:500])
    file.rename(file.with_name("test-9.npz"))
    assert "test-9.npz is damaged" in project.import_arrays().err


def test_test_examples_that_occur_in_training_are_counted_and_refused(project):
    train = running_maximum(100, 4, 0)
    leaky = {name: np.concatenate([CLEAN[name], train[name][:3]]) for name in CLEAN}
    assert "3 examples of test-4 also occur in training" in project.import_arrays(test_4=leaky).out
    ran = project.cli("plan", project.write(SPEC % "" + "evaluate: 4"))
    assert "spec.yaml:2: evaluate[0].data overlaps the run's training examples: 3 of" in ran.err
    assert project.cli("plan", project.write(SPEC % "")).status == 2
    for test in ("6", "{data: 4, allow_overlap: true}"):
        assert project.cli("plan", project.write(SPEC % "" + f"evaluate: {test}")).status == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("base: {problem: arrays}", "base.problem needs a data_source"),
        ("base: {problem: arrays, data_source: mien}", 'Did you mean "mine"?'),
        (SPEC % ", train_data: 6", 'needs train-6.npz, but the train sizes of "mine" are 4'),
        (SPEC % "" + "evaluate: 5", 'the test sizes of "mine" are 4 and 6'),
        (SPEC % ", patch_size: 4", "patches of 4 do not tile the positions (6,)"),
        (SPEC % ", train_examples: 101", "needs 101 examples of size 4"),
        (SPEC % ", fresh_examples: true", "is a fixed list"),
    ],
)
def test_plan_says_what_does_not_fit_the_set(project, text, message):
    project.import_arrays()
    ran = project.cli("plan", project.write(text))
    assert ran.status == 2
    assert message in ran.err


def test_a_users_problem_reads_the_set_and_is_told_the_split(project):
    project.import_arrays()
    write_own_classes(project.root)
    spec = project.write((SPEC % "").replace("arrays", "mirrored:Mirrored"))
    assert_resumes(project, spec)
    mirrored = project.table("history").loss
    project.run(project.write(SPEC % ""))
    assert not mirrored.equals(project.table("history").loss)

    file = project.root / "mirrored.py"
    file.write_text(
        file.read_text().replace(
            "        if split", "        SEEN.add((split, inputs.shape[-1]))\n        if split"
        )
        + "SEEN = set()\n"
    )
    project.write((SPEC % "").replace("arrays", "mirrored:Mirrored") + "evaluate: 6")
    (cell,) = project.plan(spec).sweep.cells
    import mirrored as module

    module.SEEN.clear()
    Catalog(project.root / "data").examples(cell.evaluations[0].selection).encode()
    assert {("test", 6)} == module.SEEN


def test_slices_give_the_same_set_as_one_piece(project, monkeypatch):
    project.import_arrays()
    monkeypatch.setattr(arrays, "NUMBERS_AT_ONCE", 50)
    assert project.import_arrays().status == 0  # Other data under its name would be refused.
    assert "in example 7," in project.import_arrays(test_9=changed("inputs", np.nan)).err


def import_both(project, *flags, **arrays):
    (folder := project.root / "files").mkdir(exist_ok=True)
    for part in ("train-4", "test-4"):
        np.savez(folder / part, **arrays)
    return project.cli("data", "import", "files", "--name", "mine", *flags)


@pytest.mark.parametrize(
    ("flag", "classes", "scored"), [("--unscored=255", 3, 3), ("--classes=256", 256, 4)]
)
def test_a_target_far_above_the_rest_must_be_explained(project, flag, classes, scored):
    arrays = {"inputs": np.arange(8.0).reshape(2, 1, 4), "targets": [[0, 1, 2, 255]] * 2}
    ran = import_both(project, **arrays)
    assert (ran.status, "add `--unscored 255`" in ran.err) == (2, True)
    assert import_both(project, flag, **arrays).status == 0
    catalog = Catalog(project.root / "data")
    rows = catalog.content(catalog.array_parts("mine")[0].key).rows
    assert catalog.layout("mine").classes == classes
    assert (rows[0, :, -2:].copy().view("<i2") >= 0).sum() == scored


@pytest.mark.parametrize(("side", "first_position"), [("first", [0, 3, 6]), ("last", [0, 1, 2])])
def test_equally_long_axes_must_be_explained(project, side, first_position):
    arrays = {"inputs": np.arange(18).reshape(2, 3, 3), "targets": np.eye(3, dtype=int)[:2]}
    ran = import_both(project, **arrays)
    assert (ran.status, "`--channels first` or `--channels last`" in ran.err) == (2, True)
    assert import_both(project, "--channels", side, **arrays).status == 0
    catalog = Catalog(project.root / "data")
    assert (
        catalog.content(catalog.array_parts("mine")[0].key).rows[0, 0, :3].tolist()
        == first_position
    )


@pytest.mark.parametrize(
    ("held_out", "trained", "shared"), [(None, 80, 0), (10, 90, 0), (0, 100, 100)]
)
def test_held_out_says_how_much_of_a_stored_set_is_trained_on(project, held_out, trained, shared):
    project.import_arrays()
    base = "problem: arrays, data_source: mine, width: 4, epochs: 1, batch_size: 10, max_iters: 2"
    spec = project.write(f"base: {{{base}, held_out: {json.dumps(held_out)}}}")
    ran = project.run(spec)
    assert ran.status == 0, ran.err
    (cell,) = project.plan(spec).sweep.cells
    splits = splits_for(cell.settings, np.zeros((100, 1), np.uint8))
    train, validation = (set(examples.indices) for examples in splits)
    assert (len(train), len(train | validation), len(train & validation)) == (trained, 100, shared)
    usual = project.plan(spec, "held_out=20").sweep.cells[0]
    assert (usual.runs == cell.runs) == (held_out is None)
    assert "only 100 examples" in " ".join(
        project.cli("plan", spec, "--set=held_out=100").err.split()
    )
