"""`dtsweep remove`."""

from tests.project import SEARCH


def test_removing_a_quick_try_leaves_the_real_sweep(project):
    project.run(spec := project.tiny("seeds: 2"))
    real = project.table("curves")
    project.run(spec, "--set=lr=0.5", "--set=seeds=1")
    ran = project.cli("remove", "spec", "--delete")
    assert '"spec~1" is now "spec"' in ran.out
    assert ("Deleted 1 run" in ran.out, len(project.store.runs())) == (True, 2)
    assert project.table("curves").equals(real)
    assert "Deleted 2 runs" in project.cli("remove", "spec", "--delete").out


def test_removing_a_quick_search_frees_its_samples_and_restores_the_winner(project):
    project.run(spec := project.tiny(SEARCH.replace("samples: 8", "samples: 2")))
    runs, best = len(project.store.runs()), project.store.winners_file("spec").read_text()
    project.run(spec, "--set=width=6")
    project.cli("remove", "spec", "--delete")
    assert len(project.store.runs()) == runs
    assert project.store.winners_file("spec").read_text() == best
