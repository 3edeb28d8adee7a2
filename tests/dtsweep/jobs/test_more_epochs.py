import pytest

from dtsweep.jobs.backlog import Backlog, jobs_for
from dtsweep.jobs.messages import Event
from dtsweep.jobs.more_epochs import planned_starts
from dtsweep.store.catalog import Catalog
from dtsweep.store.status import trials_of
from tests.weights import assert_as_if_trained_at_once, checkpoint_of


@pytest.mark.parametrize(
    "base",
    [
        "lr_milestones: [2, 8], warmup_epochs: 3",
        "optimizer: muon, fresh_examples: true, warmup_updates: 15, train_mix: [3, 6]",
        "optimizer: sgd, halting: act, ponder_target: 1.5, model: dt_l",
    ],
)
def test_a_longer_run_goes_on_from_a_shorter_and_ends_with_the_same_bits(project, base):
    spec = project.tiny(f"base: {{{base}}}\ngrid: {{epochs: [12, 6]}}")
    assert "leaves 12 epochs to train in place of 18" in project.cli("plan", spec).out
    project.run(spec)
    assert project.epochs_trained == 12
    assert project.json("plan", spec, "--set=epochs=14")["epochs_to_train"] == 2
    assert_as_if_trained_at_once(project, spec)


@pytest.mark.parametrize(
    "base",
    ["scheduler: cosine", "halting: act, tau_start: 1e-4", "train_mix: 6, curriculum: true"],
)
def test_a_schedule_that_follows_the_epochs_is_trained_anew(project, base):
    spec = project.tiny(f"base: {{{base}}}\ngrid: {{epochs: [2, 4]}}")
    assert project.json("plan", spec)["epochs_to_train"] == 6
    project.run(spec)
    assert project.epochs_trained == 6


def test_a_longer_job_waits_for_the_shorter_while_others_start(project):
    cells = project.plan(project.tiny("grid: {epochs: [3, 1, 2]}\nseeds: 2")).sweep.cells
    jobs = jobs_for(trials_of(cells, project.store))
    backlog = Backlog(
        jobs, project.store, planned_starts(jobs, project.store, Catalog(project.root))
    )
    for epochs in (1, 2, 3):
        assert not backlog.exhausted
        taken = list(iter(backlog.take, None))
        assert [run.epochs for job in taken for run in job.runs.values()] == [epochs] * 2
        for job in taken:
            backlog.handle_event(job, Event(kind="done"))
    assert backlog.exhausted


def test_clean_drops_optimizers_and_nothing_else_and_a_longer_run_then_starts_anew(project):
    project.run(spec := project.tiny())
    (run_id,), curves = project.table("runs").run_id, project.table("curves")
    before = checkpoint_of(project, run_id)
    assert "See --optimizers" in project.cli("clean").out
    assert "add --delete" in project.cli("clean", "--optimizers").out
    assert checkpoint_of(project, run_id).optimizer
    assert "Dropped" in project.cli("clean", "--optimizers", "--delete").out
    after = checkpoint_of(project, run_id)
    assert (after.optimizer, after.history) == ({}, before.history)
    assert all(after.best[name].equal(weight) for name, weight in before.best.items())
    assert project.table("curves").equals(curves)
    assert project.json("plan", spec, "--set=epochs=4")["epochs_to_train"] == 4
    project.run(spec, "--set=epochs=4")
    assert project.epochs_trained == 4


def test_a_damaged_shorter_run_only_costs_time(project):
    project.run(spec := project.tiny())
    project.store.runs()[0].checkpoint.write_bytes(b"cut")
    assert project.run(spec, "--set=epochs=4").status == 0
    assert project.epochs_trained == 4


def test_a_merged_run_can_go_on(project):
    project.run(spec := project.tiny(), "--results", "other")
    project.cli("merge", "other")
    project.run(spec, "--set=epochs=4")
    assert project.epochs_trained == 1
