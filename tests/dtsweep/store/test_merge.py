"""`dtsweep merge`."""

import itertools
import shutil
from dataclasses import replace
from unittest import mock

import pytest

from dtcore.checkpoint import Checkpoint
from dtsweep.store.locks import try_lock
from dtsweep.store.store import Store
from tests.project import SEARCH

THERE = ("--results", "there")


def files(folder):
    paths = (file for file in folder.rglob("*") if file.is_file() and file.name != "lock")
    return {str(file.relative_to(folder)): file.read_bytes() for file in paths}


def run_until(project, epochs, *arguments):
    project.halt = lambda job, event: project.epochs_trained == epochs
    project.run(*arguments)
    project.halt = lambda job, event: False


@pytest.mark.parametrize(("here", "there"), [(1, 2), (2, 1), (1, 9), (9, 1)])
def test_the_copy_that_was_trained_further_is_kept(project, here, there):
    run_until(project, here, "tiny.yaml")
    run_until(project, there, "tiny.yaml", *THERE)
    assert project.cli("merge", "there").status == 0
    assert project.store.sweep_names() == ["tiny"]
    assert project.run("tiny.yaml").status == 0
    assert project.epochs_trained == max(0, 3 - max(here, there))
    assert (project.events == []) == (9 in (here, there))


def test_two_sweeps_of_one_name_are_both_kept_however_often_it_is_repeated(project):
    project.run(project.tiny("seeds: 2"))
    project.run(project.tiny(SEARCH), *THERE)
    curves, before = project.table("curves"), files(project.root / "there")
    first = project.cli("merge", "there")
    assert 'is "spec-2" here' in first.out
    merged = files(project.store.root)
    assert "already here" in project.cli("merge", "there").out
    assert (files(project.store.root), files(project.root / "there")) == (merged, before)

    assert project.table("curves").equals(curves)
    for table in ("samples", "curves"):
        assert project.table(table, "spec-2").equals(project.table(table, "spec", *THERE))
    assert "A sweep refers to every run" in project.cli("clean").out
    assert (project.run("spec.yaml", "--name", "spec-2").status, project.events) == (0, [])


def test_the_arms_of_one_spec_from_two_stores_make_one_sweep(project):
    spec = project.tiny("arms: {one: {alpha: 0}, other: {alpha: 1}}")
    project.run(spec, "--only", "one")
    project.run(spec, "--only", "other", *THERE)
    project.cli("merge", "there")
    assert project.store.sweep_names() == ["spec"]
    assert project.json("status", "spec")["finished"]


def test_a_merge_that_is_interrupted_at_any_file_ends_the_same(project):
    run_until(project, 1, "tiny.yaml", "--results", "start")
    project.run("tiny.yaml", "--set", "seeds=2", *THERE)
    shutil.copytree("start", "whole")
    project.cli("merge", "there", "--results", "whole")
    for cut in itertools.count():
        shutil.copytree("start", store := f"cut{cut}")
        writes = [None] * cut + [KeyboardInterrupt]
        with mock.patch("os.fsync", side_effect=writes) as sync:
            project.cli("merge", "there", "--results", store)
        assert "refers to every run" in project.cli("clean", "--results", store).out
        assert project.cli("merge", "there", "--results", store).status == 0
        assert files(project.root / store) == files(project.root / "whole")
        if sync.call_count <= cut:
            break
    assert cut > 8


def test_results_of_other_weights_are_not_mixed_in(project):
    project.run("tiny.yaml")
    project.run("tiny.yaml", "--set", "evaluate.0.iterations=6", *THERE)
    shutil.copytree("results", "same")
    project.cli("merge", "there", "--results", "same")
    assert project.json("status", "tiny-2", "--results", "same")["finished"]

    (run,) = Store(project.root / "there").runs()
    checkpoint = Checkpoint.load(run.checkpoint)
    replace(checkpoint, last={n: w + 1e-7 for n, w in checkpoint.last.items()}).save(run.checkpoint)
    assert "1 run equally far, with other rounding" in project.cli("merge", "there").out
    assert not project.json("status", "tiny-2")["finished"]


def test_a_damaged_or_busy_run_replaces_nothing(project):
    run_until(project, 1, "tiny.yaml")
    project.run("tiny.yaml", *THERE)
    (ours,), (theirs,) = project.store.runs(), Store(project.root / "there").runs()
    before = files(ours.path)
    with try_lock(ours.lock):
        busy = project.cli("merge", "there")
    theirs.checkpoint.write_bytes(theirs.checkpoint.read_bytes()[:100])
    damaged = project.cli("merge", "there")
    assert (busy.status, damaged.status, files(ours.path)) == (1, 1, before)
    assert "is being trained" in busy.err
    assert "checkpoint.pt is damaged" in damaged.err


@pytest.mark.parametrize(
    ("path", "cause"),
    [("results", "this store itself"), (".", "Did you mean results?"), ("none", "no store.json")],
)
def test_what_is_not_another_store_is_refused(project, path, cause):
    project.run("tiny.yaml")
    ran = project.cli("merge", path)
    assert (ran.status, cause in ran.err) == (2, True)


def test_a_merge_leaves_each_earlier_version_its_number(project):
    for seeds, results in ((1, "results"), (2, "there"), (3, "results"), (3, "there")):
        project.run("tiny.yaml", f"--set=seeds={seeds}", "--results", results)
    for _ in range(2):
        assert project.cli("merge", "there").status == 0
        assert project.json("sweeps")["sweeps"][0]["earlier"] == ["tiny~1", "tiny~2"]
        assert [len(project.table("runs", f"tiny{back}")) for back in ("", "~1", "~2")] == [3, 1, 2]
