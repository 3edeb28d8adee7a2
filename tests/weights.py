"""Comparing stored runs bit for bit."""

from dataclasses import replace

import torch

from dtcore.checkpoint import Checkpoint


def checkpoint_of(project, run_id, results="results"):
    return Checkpoint.load(project.root / results / "runs" / run_id / "checkpoint.pt")


def assert_same_bits(one, other):
    torch.testing.assert_close(one.last, other.last, rtol=0, atol=0)
    torch.testing.assert_close(one.best, other.best, rtol=0, atol=0)
    timeless = [[replace(epoch, seconds=0) for epoch in run.history] for run in (one, other)]
    assert timeless[0] == timeless[1]
    assert one.train_accuracy == other.train_accuracy


def assert_as_if_trained_at_once(project, spec, *flags):
    """Every run of the sweep `spec` has the bits that it gets in an empty store."""
    for run_id, epochs in project.table("runs")[["run_id", "epochs_done"]].values:
        fresh = f"fresh-{epochs}"
        project.run(spec, *flags, f"--set=epochs={epochs}", "--results", fresh)
        assert_same_bits(checkpoint_of(project, run_id), checkpoint_of(project, run_id, fresh))


def assert_resumes(project, spec):
    """Killed after its second epoch, the sweep goes on to the bits of an uninterrupted one."""
    project.halt = lambda job, event: event.kind == "epoch" and event.epochs_done == 2
    ran = project.run(spec)
    assert ran.status == 137, ran.out + ran.err
    project.halt = lambda job, event: False
    ran = project.run(spec)
    assert ran.status == 0, ran.out + ran.err
    assert project.events[0].epochs_done == 2
    assert_as_if_trained_at_once(project, spec)


def same_weights(one, other):
    return all(torch.equal(one[name], other[name]) for name in one)
