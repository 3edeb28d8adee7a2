"""Training on several sizes, and validating on another."""

import pytest

from dtcore.data import generate, training_selections
from dtcore.evaluate import evaluate
from dtcore.methods.progressive import Progressive
from dtsweep.store.catalog import Catalog
from tests.weights import assert_resumes, checkpoint_of


@pytest.mark.parametrize("fresh", ["true", "false"])
@pytest.mark.parametrize(
    ("curriculum", "expected"),
    [("false", [3, 4, 6] * 2), ("true", [3, 3, 4, 4, 6, 6])],
)
def test_sizes_take_turns_or_come_in_order(project, monkeypatch, fresh, curriculum, expected):
    loss, sizes = Progressive.loss, []

    def watched(method, network, batch):
        if len(batch.inputs) == method.settings.batch_size:  # Smaller ones count operations.
            sizes.append(batch.inputs.shape[-1])
        return loss(method, network, batch)

    monkeypatch.setattr(Progressive, "loss", watched)
    base = f"train_mix: [6, 3], curriculum: {curriculum}, fresh_examples: {fresh}"
    spec = project.tiny(f"base: {{{base}}}")
    project.run(spec, "--results", "watched")
    assert sizes == expected
    assert_resumes(project, spec)


def test_the_best_checkpoint_is_chosen_on_the_validation_size(project):
    base = "train_data: 2, val_data: 3, val_iterations: 7, val_examples: 90, epochs: 12, lr: 0.05"
    assert_resumes(project, project.tiny(f"base: {{{base}}}"))
    run = checkpoint_of(project, project.table("runs").run_id[0])
    examples, scores = generate("prefix_sums", 3, 90, "validation"), project.table("history")
    assert scores.val_accuracy.nunique() > 1
    for weights, expected in (
        ("best", max(scores.val_accuracy)),
        ("last", [*scores.val_accuracy][-1]),
    ):
        found = evaluate(run.network(weights), run.settings, examples, 7).accuracy[-1]
        assert found == pytest.approx(expected)


def test_stating_what_is_so_anyway_changes_no_id(project):
    def run_id(base):
        return project.json("plan", project.tiny(f"base: {{{base}}}"))["trials"][0]["run_id"]

    assert run_id("train_mix: 4, val_data: 4, val_iterations: 2, val_examples: 10") == run_id("")
    assert run_id("train_mix: [6, 3, 4]") == run_id("train_mix: [3, 6]")
    others = ("", "train_mix: 3", "val_data: 5", "val_iterations: 3", "val_examples: 11")
    assert len(set(map(run_id, others))) == len(others)


def test_in_a_stored_list_validation_keeps_clear_of_the_test(project):
    sizes = ("--size=4", "--size=20", "--examples=50")
    project.cli("data", "export", "generated", "files", "--problem=prefix_sums", *sizes)
    project.cli("data", "import", "files", "--name", "mine")
    text = "base: {data_source: mine, %s}\nevaluate: {data: 20, examples: %d}"
    refused = project.cli("plan", project.tiny(text % ("val_data: 20", 41)))
    assert "spec.yaml:3: evaluate.data overlaps the run's validation examples: 1 of" in refused.err
    refused = project.cli("plan", project.tiny(text % ("train_mix: 20", 5)))
    assert "overlaps the run's training examples" in refused.err

    (cell,) = project.plan(project.tiny(text % ("val_data: 20", 40))).sweep.cells
    chosen = (training_selections(cell.settings)[1], cell.evaluations[0].selection)
    used = [Catalog(project.root / "data").examples(each).indices for each in chosen]
    assert sorted([*used[0], *used[1]]) == list(range(50))
    assert project.run("spec.yaml").status == 0


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("curriculum: true", "base.curriculum is true, but there is only one size"),
        (
            "curriculum: true, train_mix: [2, 3, 5]",
            "base.curriculum needs an epoch for each of its 4",
        ),
        ("patch_size: 2, train_mix: [6, 7]", "base.train_mix has 7, but patches of 2"),
        ("patch_size: 2, val_data: 7", "base.val_data is 7, but patches of 2"),
        ("problem: chess, train_data: 99, val_data: 7", "base.val_data needs a problem with sizes"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(project, base, message):
    ran = project.cli("plan", project.tiny(f"base: {{{base}}}"))
    assert ran.status == 2
    assert f"spec.yaml:2: {message}" in ran.err
