"""Weights of numbered epochs, and tests of them."""

from dataclasses import replace

import pytest
import torch

from dtcore.checkpoint import Checkpoint
from dtsweep.analysis.results import Results
from dtsweep.api import UserError, load_network
from dtsweep.report.figures import epochs
from dtsweep.report.report_data import ReportData

BASE = "base: {epochs: 4, scheduler: constant}\n"
TESTS = "evaluate: {data: [7, 8], iterations: 3, examples: 20, checkpoint: [1, 2, 4, best]}\n"


def weights(project, sweep="spec", **which):
    return load_network(project.table("runs", sweep).run_id[0], **which).state_dict()


def test_a_kept_epoch_is_the_shorter_run_and_no_part_of_an_id(project):
    project.run(project.tiny(BASE + "keep_epochs: [2, 9]"))
    assert project.epochs_trained == 4
    assert project.plan(project.tiny(BASE, "bare")).sweep.cells[0].runs == {
        0: project.table("runs").run_id[0]
    }
    project.run("bare.yaml", "--set=epochs=2")
    shorter = weights(project, "bare", weights="last")
    torch.testing.assert_close(weights(project, weights=2), shorter, rtol=0, atol=0)
    with pytest.raises(UserError, match="has not kept epoch 3"):
        weights(project, weights=3)


def test_a_run_that_lacks_one_is_trained_again_only_so_far_and_is_left_as_it_was(project):
    project.run(project.tiny(BASE + TESTS), "--results=at_once")
    assert project.epochs_trained == 4
    project.run(project.tiny(BASE))
    (run,) = project.store.runs()
    before = run.checkpoint.read_bytes()
    assert project.json("plan", project.tiny(BASE + TESTS))["epochs_to_train"] == 2
    assert (project.run("spec.yaml").status, project.epochs_trained) == (0, 2)
    assert run.checkpoint.read_bytes() == before
    assert project.table("curves").equals(project.table("curves", "spec", "--results=at_once"))
    assert (project.run("spec.yaml", "--set=keep_epochs=[1, 2]").status, project.events) == (0, [])
    assert (project.run("spec.yaml", "--set=keep_epochs=3").status, project.epochs_trained) == (
        0,
        3,
    )


def test_a_killed_run_and_a_fine_tuned_one_keep_theirs(project):
    project.run(project.tiny("", "parent"))
    tuned = "base: {epochs: 4, init_from: {sweep: parent}}\nkeep_epochs: [1, 3]"
    project.halt = lambda job, event: event.kind == "epoch" and event.epochs_done == 2
    assert project.run(project.tiny(tuned)).status == 137
    project.halt = lambda job, event: False
    assert (project.run("spec.yaml").status, project.epochs_trained) == (0, 2)
    kept = weights(project, weights=1)
    project.store.run(project.table("runs").run_id[0]).epoch_checkpoint(1).unlink()
    assert (project.run("spec.yaml").status, project.epochs_trained) == (0, 1)
    torch.testing.assert_close(weights(project, weights=1), kept, rtol=0, atol=0)


def test_weights_from_a_training_that_rounded_otherwise_are_named(project):
    project.run(project.tiny(BASE))
    (run,) = project.store.runs()
    stored = Checkpoint.load(run.checkpoint)
    other = tuple(replace(epoch, loss=epoch.loss + 1e-7) for epoch in stored.history)
    replace(stored, history=other).save(run.checkpoint)
    assert "In 4 results, an epoch's weights are from a second training" in (
        project.run(project.tiny(BASE + TESTS)).out
    )


def test_epochs_are_drawn_as_one_run_and_the_tables_name_the_best(project):
    ran = project.run(project.tiny(BASE + TESTS + "grid: {alpha: [0, 1]}\nseeds: 2"))
    subject = ReportData([Results(project.store.sweep("spec"), project.store)])
    assert subject.headline.ranking[0].evaluation.checkpoint == "best"
    assert "epoch 2" not in ran.out.rpartition("Accuracy on ")[2]
    assert "rounded differently" not in ran.out
    assert (project.table("comparisons").baseline == "alpha=0").all()
    summary, plots = project.table("summary"), epochs.plots(epochs.by_test(subject))
    assert [plot.title for plot in plots] == ["7 bits", "8 bits"]
    rows = summary[(summary.cell == "alpha=1") & summary.evaluation.str.startswith("8 bits, epoch")]
    assert plots[1].series[1].x == [1, 2, 4]
    assert plots[1].series[1].mean == pytest.approx(rows["mean"].tolist())
    assert (rows.train_flops / rows.train_flops.min()).tolist() == pytest.approx([1, 2, 4])
    assert "Accuracy against the epoch" in project.report()

    runs, curves = project.table("runs"), project.table("curves")
    for run_id, best in zip(runs.run_id, runs.best_epoch, strict=True):
        assert set(curves[(curves.run_id == run_id) & (curves.evaluation == "7 bits")].epoch) == {
            best
        }
    project.run("spec.yaml", "--set=keep_epochs=[1, 2, 3]")
    numbered = weights(project, weights=int(runs.best_epoch[0]))
    torch.testing.assert_close(numbered, weights(project), rtol=0, atol=0)


def test_an_epoch_that_cannot_be_had_is_refused(project):
    project.run(project.tiny(BASE + "keep_epochs: 2"))
    for text, said in (
        ("extends: spec.yaml\nevaluate: {checkpoint: 5}", "is beyond the run's 4 epochs"),
        ("extends: spec.yaml\nevaluate: {checkpoint: first}", "best, last, or a number"),
        ("runs_from: spec\nevaluate: {data: 7, checkpoint: 1}", "did not keep that"),
    ):
        ran = project.cli("plan", project.write(text, "other"))
        assert (ran.status, said in ran.err) == (2, True), ran.err
    later = project.write("runs_from: spec\nevaluate: {data: 7, checkpoint: [2, 4]}", "other")
    assert (project.run(later).status, project.epochs_trained) == (0, 0)
