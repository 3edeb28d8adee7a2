import pytest

from dtsweep.spec.bundled import bundled_specs


@pytest.mark.parametrize("name", bundled_specs())
def test_every_bundled_spec_is_listed_and_plans_without_its_data(project, name):
    ran = project.cli("plan", name)
    assert ran.status == 0
    assert all("dtsweep data import" in line for line in ran.err.splitlines())
    assert name in project.cli("list").out


@pytest.mark.parametrize("name", bundled_specs())
def test_every_bundled_spec_runs_when_shrunk(project, name):
    sets = ["width=4", "max_iters=2", "epochs=1", "train_examples=10", "batch_size=4", "seeds=1"]
    sets += ["evaluate={examples: 2}"]
    if "search" in name:
        sets += ["search.samples=2", "search.confirm={seeds: 1}"]
        sets += ["search.objective.examples=2", "search.objective.iterations=2"]
    if "act_target" in name:
        sets += ["ponder_target=2"]
    if "text" in name:
        (project.root / "book.txt").write_text("Think longer. " * 20)
        project.cli("data", "import", "book.txt", "--name", "text")
        sets += ["train_data=5"]
    if "chess" in name:
        project.import_puzzles(120)
        sets += ["train_data=100"] + ["search.objective.data=[100, 120]"] * ("search" in name)
    ran = project.run(name, *(word for each in sets for word in ("--set", each)))
    assert ran.status == 0, ran.err
    assert set(project.table("summary", name).seeds) == {1}
