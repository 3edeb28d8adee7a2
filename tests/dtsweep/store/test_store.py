"""Reuse, resuming and damage, with the jobs done in this process."""

import errno
import fcntl
import json
import os
import shlex
import shutil
from unittest import mock

import pytest
import torch

from dtcore.files import atomic_write
from dtsweep.jobs.backlog import Backlog, jobs_for
from dtsweep.store.locks import shared_lock, try_lock
from dtsweep.store.status import trials_of


def run_folders(project, spec):
    return [project.store.run(trial["run_id"]) for trial in project.json("plan", spec)["trials"]]


def test_only_what_is_missing_is_trained(project):
    spec = project.tiny("seeds: 2")
    assert project.run(spec).status == 0
    assert project.epochs_trained == 6
    assert "Trained 0 runs (0 epochs) and reused 2" in project.run(spec).out
    assert project.events == []
    project.run(spec, "--set", "seeds=3")
    assert project.epochs_trained == 3
    as_before = "{data: 4, iterations: 5, examples: 40, allow_overlap: true}"
    project.run(spec, "--set", f"evaluate=[{as_before}, {{data: 6}}]")
    assert [(e.kind, e.message) for e in project.events] == [
        ("evaluating", "6 bits"),
        ("done", ""),
    ] * 2


def test_trials_that_resolve_to_one_run_train_once_and_each_gets_its_evaluation(project):
    project.run(project.tiny("arms: {a: {}, b: {lr_factor: 0.5, evaluate: 7}}"))
    assert project.epochs_trained == 3
    assert project.table("runs").run_id.nunique() == 1
    assert project.table("summary")[["data", "seeds"]].values.tolist() == [[4, 1], [7, 1]]


def test_only_runs_the_named_arms_and_the_sweep_still_holds_all(project):
    spec = project.tiny("arms: {a: {}, b: {alpha: 0}}")
    assert project.run(spec, "--only", "b").status == 0
    assert project.table("runs").state.tolist() == ["new", "complete"]
    project.run(spec, "--only", "a")
    assert project.json("status", "spec")["finished"]
    assert project.run(spec, "--only", "c").status == 2


def test_a_changed_spec_keeps_the_earlier_record_and_its_runs(project):
    for _ in range(2):
        project.run(project.tiny(), "--set", "lr_milestones=[1]")
    (old,) = project.table("runs").run_id
    project.run(project.tiny("base: {alpha: 0}"))
    (earlier,) = project.root.glob("results/sweeps/spec/earlier/*.json")
    assert old in earlier.read_text()
    assert project.store.run(old).checkpoint.exists()


def test_a_moved_store_opens_and_is_reused(project, monkeypatch):
    project.run(project.tiny())
    before = project.table("curves")
    shutil.move(project.root / "results", project.root / "elsewhere")
    monkeypatch.setenv("DTSWEEP_RESULTS", "elsewhere")
    assert project.table("curves").equals(before)
    project.run("spec.yaml")
    assert project.events == []


def test_a_halted_run_resumes_at_its_next_epoch(project):
    project.halt = lambda job, event: event.epochs_done == 2
    project.run(project.tiny())
    (trial,) = project.json("status", "spec")["trials"]
    assert (trial["state"], trial["epochs_done"], trial["node"]) == ("partial", 2, "here")
    project.halt = lambda job, event: False
    project.run("spec.yaml")
    assert project.epochs_trained == 1


@pytest.mark.parametrize("pattern", ["runs/*/run.json", "runs/*/evaluations/*.json"])
def test_a_truncated_record_is_named_and_made_again_without_training(project, pattern):
    project.run(project.tiny())
    before = project.table("curves"), project.table("runs")
    (file,) = (project.root / "results").glob(pattern)
    file.write_bytes(file.read_bytes()[:40])
    assert f"{file} is damaged" in project.cli("status", "spec").err
    assert project.run("spec.yaml").status == 0
    assert project.epochs_trained == 0
    assert project.table("curves").equals(before[0])
    assert project.table("runs").equals(before[1])


def test_a_truncated_sweep_record_is_named_and_made_again(project):
    project.run(project.tiny())
    (project.root / "results/sweeps/spec/sweep.json").write_text('{"name": "sp')
    ran = project.cli("report", "spec")
    assert ran.status == 2
    assert "sweep.json is damaged. Run its spec again" in ran.err
    project.run("spec.yaml")
    assert project.events == []
    assert project.cli("report", "spec").status == 0


def test_a_truncated_checkpoint_fails_new_work_and_loses_no_result(project):
    project.run(project.tiny())
    (folder,) = run_folders(project, "spec.yaml")
    folder.checkpoint.write_bytes(folder.checkpoint.read_bytes()[:100])
    ran = project.run(project.tiny("evaluate: 9", "other"))
    assert ran.status == 1
    assert "checkpoint.pt is damaged" in ran.out
    assert project.table("runs").state.tolist() == ["complete"]

    folder.checkpoint.unlink()
    assert project.run("other.yaml").status == 0
    assert len(list(folder.path.glob("evaluations-until-*/*.json"))) == 1


def test_a_store_of_a_newer_format_is_refused_and_left_alone(project):
    (project.root / "results").mkdir()
    (project.root / "results/store.json").write_text(json.dumps({"format": 99}))
    ran = project.run("tiny.yaml")
    assert (ran.status, "Upgrade dtsweep" in ran.err) == (2, True)
    assert [path.name for path in (project.root / "results").iterdir()] == ["store.json"]


def test_a_file_in_the_way_of_a_folder_is_refused_before_training(project):
    ran = project.run("tiny.yaml", "--reports", "tiny.yaml/reports")
    assert (ran.status, project.events) == (2, [])
    assert "--reports" in ran.err


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path):
    path = tmp_path / "record"
    path.write_text("old")

    def write():
        with atomic_write(path) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    with pytest.raises(OSError, match="record"):
        write()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("record", "old")]


def test_a_run_that_another_holds_shows_as_running_and_is_left_for_last(project):
    spec = project.tiny("seeds: 2")
    held, _ = run_folders(project, spec)
    with try_lock(held.lock):
        trials = trials_of(project.plan(spec).sweep.cells, project.store)
        assert [trial.state for trial in trials] == ["running", "new"]
        backlog = Backlog(jobs_for(trials), project.store, {})
        assert [backlog.take().label[-1] for _ in range(2)] == ["1", "0"]
        assert backlog.take() is None

        project.halt = lambda job, event: event.kind == "waiting"
        project.run(spec)
        assert not held.checkpoint.exists()


def test_running_out_of_memory_names_the_setting_that_goes_on_with_the_same_run(project):
    def too_large(*arguments):
        torch.empty(2**60, dtype=torch.uint8)

    with mock.patch("dtcore.methods.progressive.Progressive.loss", too_large):
        ran = project.run("tiny.yaml")
    assert ran.status == 1
    assert "out of memory. `--set recompute=true`" in ran.out
    failed = project.table("runs", "tiny").run_id[0]
    assert project.run("tiny.yaml", "--set", "recompute=true").status == 0
    assert project.table("runs", "tiny")[["run_id", "state"]].values.tolist() == [
        [failed, "complete"]
    ]


def test_a_shared_lock_is_taken_on_a_readable_file_as_nfs_requires(tmp_path):
    modes = []

    def flock(file, kind):
        modes.append(fcntl.fcntl(file, fcntl.F_GETFL) & os.O_ACCMODE)

    with mock.patch("fcntl.flock", flock), shared_lock(tmp_path / "lock"):
        assert modes in ([os.O_RDONLY], [os.O_RDWR])


def test_a_sweep_has_one_driver_at_a_time(project):
    project.run("tiny.yaml", "--set=lr=0.03")
    with project.store.lock_sweep("tiny"):
        ran = project.run("tiny.yaml")
        assert (ran.status, '"tiny" is already running' in ran.err) == (2, True)
        assert project.run("tiny.yaml", "--name=other").status == 0
    assert project.table("runs", "tiny").lr.tolist() == [0.03]


@pytest.mark.parametrize("flag", ["--results", "--reports", "--data"])
@pytest.mark.parametrize(
    ("folder", "message"), [("s3://bucket/x", "looks like a URL"), ("~rel/x", "no user rel")]
)
def test_a_folder_that_cannot_be_local_is_refused(project, flag, folder, message):
    ran = project.run("tiny.yaml", flag, folder)
    assert (ran.status, message in ran.err) == (2, True)
    assert [path.name for path in project.root.iterdir()] == ["tiny.yaml"]


def test_a_printed_command_can_be_pasted_into_a_shell(project):
    text = "name: wide\ngrid: {width: [4, 2]}\nbase: {train_data: 2}\nevaluate: 2"
    spec = project.tiny(text, "Ann's spec")
    lines = project.run(spec, "--results", "my results", "--set", "clip=1 ").out.splitlines()
    (command,) = (shlex.split(line) for line in lines if line.startswith("  dtsweep "))
    assert "and reused 2," in project.run(*command[2:]).out


def test_a_file_system_without_locks_is_named_with_the_way_out(project, monkeypatch):
    def unsupported(file, operation):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", unsupported)
    said = " ".join(project.run("tiny.yaml").err.split())
    assert f"{project.store.lock}: Its file system gives no locks (Function not" in said
    assert "--results" in said
