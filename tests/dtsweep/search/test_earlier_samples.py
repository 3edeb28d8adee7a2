"""A new study knows the samples of earlier ones, and a pruned sample may come back."""

from dataclasses import replace

from dtsweep.search import sampler
from dtsweep.search.pruning import second_chances
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample

SEARCH = """base: {epochs: 2}
search:
  space: {lr: {log_uniform: [1e-3, 1e-2]}}
  samples: 4
  grace_epochs: 1
  objective: {data: 5, iterations: 2, examples: 30}
"""
WIDER = "--set=search.space.lr={log_uniform: [1e-4, 1e-1]}"


def test_a_wider_study_knows_the_earlier_samples_at_no_cost(project, monkeypatch):
    project.run(spec := project.tiny(SEARCH), "--set=search.pruner=none")
    first, told, real = project.table("samples"), [], sampler._as_trial
    monkeypatch.setattr(sampler, "_as_trial", lambda s, t, **k: told.append(t) or real(s, t, **k))
    changes = (WIDER, "--set=search.pruner=none", "--set=search.start={lr: 0.05}")
    assert "It knows of 4 samples" in project.cli("plan", spec, *changes).out
    assert project.json("plan", spec, *changes)["samples_to_draw"] == 4
    ran = project.run(spec, *changes)
    assert "The search knew of 4 samples" in ran.out
    assert {tried.drawn["lr"] for tried in told[:4]} == set(first.lr)
    samples = project.table("samples")
    known, new = samples[samples.remembered], samples[~samples.remembered]
    assert sorted(zip(known.lr, known.objective, strict=True)) == sorted(
        zip(first.lr, first.objective, strict=True)
    )
    assert (known.epochs_spent.sum(), new.epochs_spent.sum(), project.epochs_trained) == (0, 8, 8)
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
    for change in ("search.objective.data=6", "seeds=3", "clip=0.3", "search.remember=false"):
        assert known(WIDER, f"--set={change}") == 0, change


def test_a_pruned_sample_comes_back_once_enough_are_worse():
    def samples(*scores):
        return [
            Sample(
                study="",
                number=n,
                parameters=(),
                state="pruned" if n else "complete",
                scores={1: Score(score, 1)},
            )
            for n, score in enumerate(scores)
        ]

    assert second_chances(samples(0.9, 0.8, 0.1, 0.2, 0.3), 3) == []
    assert second_chances(samples(0.9, 0.8, 0.1, 0.2, 0.3, 0.4), 3) == [1]
    assert second_chances(samples(0.9, 0.8, 0.1, 0.2, 0.3, 0.85), 3) == [5]


def test_it_goes_on_from_its_rung_before_the_search_ends(project):
    project.run(spec := project.tiny(SEARCH.replace("1e-3, 1e-2", "1e-3, 1")))
    (study,), store = project.plan(spec).studies, project.store
    cell = next(cell for cell in store.samples("spec", study.id) if cell.sample.state == "pruned")
    store.save_sample("spec", replace(cell, sample=replace(cell.sample, scores={1: Score(1, 1)})))
    assert (project.run(spec).status, project.epochs_trained) == (0, 1)
    assert project.table("samples").state[cell.sample.number] == "complete"
