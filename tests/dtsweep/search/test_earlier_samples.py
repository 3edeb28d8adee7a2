"""A new study knows the samples of earlier ones, and a pruned sample may come back."""

from dataclasses import replace

from dtsweep.store.scores import Score

SEARCH = """base: {epochs: 2}
search:
  space: {lr: {log_uniform: [1e-3, 1e-2]}}
  samples: 4
  grace_epochs: 1
  objective: {data: 5, iterations: 2, examples: 30}
"""
WIDER = "--set=search.space.lr={log_uniform: [1e-4, 1e-1]}"


def test_a_wider_study_knows_the_earlier_samples_at_no_cost(project):
    project.run(spec := project.tiny(SEARCH), "--set=search.pruner=none")
    first = project.table("samples")
    changes = (WIDER, "--set=search.pruner=none", "--set=search.start={lr: 0.05}")
    assert "It knows of 4 samples" in project.cli("plan", spec, *changes).out
    assert project.json("plan", spec, *changes)["samples_to_draw"] == 4
    ran = project.run(spec, *changes)
    assert "The search knew of 4 samples" in ran.out
    samples = project.table("samples")
    known, new = samples[samples.remembered], samples[~samples.remembered]
    assert sorted(known.lr) == sorted(first.lr)
    assert (known.epochs_spent == 2 * (known.seeds - 1)).all()
    assert (new.epochs_spent == 2 * new.seeds).all()
    assert new.lr.iloc[0] == 0.05
    assert (project.run(spec, *changes).status, project.events) == (0, [])
    project.run(spec, *changes, "--name=copy")
    assert project.epochs_trained == 0


def test_only_samples_in_the_space_and_with_the_objective_are_known(project):
    project.run(spec := project.tiny(SEARCH + "seeds: 2"), "--set=search.pruner=none")
    middle = sorted(project.table("samples").lr)[1]

    def known(*changes):
        trials = project.json("plan", spec, "--set=search.pruner=none", *changes)["trials"]
        return len({trial["settings"]["lr"] for trial in trials})

    assert known(f"--set=search.space.lr={{log_uniform: [1e-4, {middle}]}}") == 2
    assert known("--set=search.space.alpha={uniform: [0, 1]}") == 4
    assert known("--set=search.objective.metric=mean", "--set=seeds=1") == 4
    for change in ("search.objective.data=6", "seeds=[9]", "clip=0.3", "search.remember=false"):
        assert known(WIDER, f"--set={change}") == 0, change


def test_an_arm_that_was_searched_before_ends_with_no_more_samples_than_its_rival(project):
    arms = "arms: {a: {}, b: {recall: false}}\n"
    project.run(project.tiny(SEARCH, "before"), "--set=search.samples=8")
    project.run(project.tiny(arms + SEARCH), WIDER, "--set=search.samples=2")
    assert project.table("samples").groupby("arm").size().to_dict() == {"a": 2, "b": 2}

    # An arm that is added later draws as many as the first has remembered.
    project.run(project.tiny("arms: {a: {}}\n" + SEARCH, "later"), WIDER, "--set=search.seed=1")
    (had,) = project.table("samples", "later").groupby("arm").size()
    arms = "arms: {a: {}, c: {width: 6}}\n"
    project.run(project.tiny(arms + SEARCH, "later"), WIDER, "--set=search.seed=1")
    samples = project.table("samples", "later")
    assert samples.groupby("arm").size().to_dict() == {"a": had, "c": had}
    assert samples.groupby("arm").remembered.sum().to_dict() == {"a": had - 4, "c": 0}
    assert had > 8


def test_remembered_samples_are_paid_for_out_of_a_budget(project):
    project.run(
        project.tiny(SEARCH, "before"), "--set=search.samples=12", "--set=search.pruner=none"
    )
    project.run(project.tiny(SEARCH.replace("samples: 4", "budget: {epochs: 24}")), WIDER)
    samples = project.table("samples")
    assert samples.remembered.sum() == 6
    assert 0 < project.epochs_trained <= 24 - 6 * 2


def test_it_goes_on_from_its_rung_before_the_search_ends(project):
    project.run(spec := project.tiny(SEARCH.replace("1e-3, 1e-2", "1e-3, 1")))
    (study,), store = project.plan(spec).studies, project.store
    cell = next(cell for cell in store.samples("spec", study.id) if cell.sample.state == "pruned")
    store.save_sample("spec", replace(cell, sample=replace(cell.sample, scores={1: Score(1, 1)})))
    assert project.run(spec).status == 0
    assert project.events[0].kind == "started"
    assert project.events[0].epochs_done == 1
    assert project.table("samples").state[cell.sample.number] == "complete"
