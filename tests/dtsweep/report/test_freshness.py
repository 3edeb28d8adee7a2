"""When `run` writes the report again."""

import shutil

import pytest


def written(project):
    return (project.root / "reports/spec.html").stat().st_mtime_ns


def test_a_sweep_with_nothing_to_do_leaves_its_report(project):
    spec = project.tiny()
    project.run(spec)
    first, again = written(project), project.run(spec)
    assert written(project) == first
    assert "Report: reports/spec.html" in again.out


@pytest.mark.parametrize(
    "change",
    [
        lambda project: project.tiny("description: New words."),
        lambda project: shutil.rmtree(project.root / "results/runs"),
        lambda project: next(project.root.glob("reports/spec_files/*.csv")).unlink(),
        lambda project: (project.root / "reports/spec.html").write_text("Another page."),
    ],
    ids=["the spec", "the runs", "a table", "the page"],
)
def test_any_change_has_it_written_again(project, change):
    spec = project.tiny()
    project.run(spec)
    change(project)
    before = written(project)
    project.run(spec)
    assert written(project) > before
