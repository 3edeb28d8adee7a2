import shutil

import pytest

from dtsweep.store.locks import try_lock
from tests.project import SEARCH


def stored(project):
    return {folder.path.name for folder in project.store.runs()}


@pytest.fixture
def orphan(project):
    """A run whose sweep was deleted, beside one that the sweep shared with another."""
    project.run("tiny.yaml")
    project.run(project.tiny("seeds: 2"))
    run_id = project.table("runs").run_id[1]
    shutil.rmtree(project.root / "results/sweeps/spec")
    return project.store.run(run_id)


def test_it_lists_runs_with_their_size_and_deletes_only_when_told(project, orphan):
    size = sum(file.stat().st_size for file in orphan.path.rglob("*") if file.is_file())
    before, listed = stored(project), project.cli("clean").out
    assert f"No sweep refers to 1 run ({size / 1000:.1f} kB)" in listed
    assert {run_id for run_id in before if run_id in listed} == {orphan.path.name}
    assert stored(project) == before

    assert "Deleted 1 run" in project.cli("clean", "--delete").out
    assert stored(project) == before - {orphan.path.name}
    assert (project.run("tiny.yaml").status, project.events) == (0, [])


def test_a_run_that_is_being_trained_is_spared(project, orphan):
    with try_lock(orphan.lock):
        assert "Deleted 0 runs" in project.cli("clean", "--delete").out
    assert orphan.checkpoint.exists()


def test_nothing_is_deleted_while_a_sweeps_record_cannot_be_read(project, orphan):
    (project.root / "results/sweeps/tiny/sweep.json").write_text("{")
    ran = project.cli("clean", "--delete")
    assert (ran.status, len(stored(project))) == (2, 2)
    assert "sweep.json is damaged" in ran.err


@pytest.mark.parametrize("text", ["", SEARCH], ids=["grid", "search"])
def test_the_runs_of_an_earlier_version_go_only_with_earlier(project, text):
    spec = project.tiny(text)
    project.run(spec)
    project.run(spec, "--set", "width=2")
    before = stored(project)
    assert "See --earlier" in project.cli("clean", "--delete").out
    assert stored(project) == before
    project.cli("clean", "--delete", "--earlier")
    assert before > stored(project) == set(project.table("runs").run_id) & before
    assert (project.run(spec, "--set", "width=2").status, project.events) == (0, [])


def test_without_a_store_it_makes_none(project):
    assert project.cli("clean", "--delete").status == 0
    assert not (project.root / "results").exists()


def test_nothing_is_deleted_while_a_sweep_starts_that_may_reuse_it(project, orphan):
    with project.store.lock_sweep("about to start"):
        assert "Deleted 0 runs" in project.cli("clean", "--delete").out
    assert orphan.checkpoint.exists()


def test_only_folders_that_dtsweep_made_are_deleted(project, orphan):
    theirs = [project.root / "results/runs" / name for name in ("notes", "a" * 16)]
    theirs.append(project.root / "other/runs" / orphan.path.name)
    for folder in theirs:
        folder.mkdir(parents=True)
        (folder / "thesis.txt").touch()
    (theirs[-1] / "log.txt").touch()
    assert "Deleted 1 run" in project.cli("clean", "--delete").out
    assert "There is no store" in project.cli("clean", "--delete", "--results", "other").out
    assert all((folder / "thesis.txt").exists() for folder in theirs)


def test_a_linked_run_loses_its_link_and_nothing_else(project, orphan):
    orphan.path.symlink_to(orphan.path.rename(project.root / "elsewhere"))
    assert "Deleted 1 run" in project.cli("clean", "--delete").out
    assert not orphan.path.is_symlink()
    assert (project.root / "elsewhere/run.json").exists()
