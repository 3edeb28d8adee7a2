import functools
import math
import sqlite3
from contextlib import closing
from dataclasses import replace

import optuna
import pandas as pd
import pytest

from dtcore.data import generate
from dtcore.evaluate import evaluate
from dtcore.methods.base import Loss
from dtcore.methods.progressive import Progressive
from dtcore.train import train
from dtsweep.jobs.messages import Event
from dtsweep.search.sampler import _in_memory_storage
from dtsweep.search.search_jobs import SearchJobs
from dtsweep.search.study_jobs import StudyJobs
from dtsweep.store.scores import Score
from tests.project import SEARCH

SMALL = """
search:
  space: {%s}
  samples: 12
  pruner: none
  objective: {data: 5, iterations: 4, examples: 30}
"""


def jobs_of(project, spec):
    return SearchJobs([StudyJobs(s, "s", project.store, None) for s in project.plan(spec).studies])


def test_a_search_draws_prunes_confirms_and_writes_a_winner_that_runs(project):
    spec = project.tiny(SEARCH + "  confirm: {top: 2, seeds: 3}")
    assert (ran := project.run(spec)).status == 0
    trained, samples, runs = project.epochs_trained, project.table("samples"), project.table("runs")
    assert samples["sample"].tolist() == list(range(8))
    assert set(samples.state) == {"complete", "pruned"}
    assert samples.lr.between(1e-3, 1e-1).all()
    assert (samples.lr_factor.notna() == (samples.scheduler == "step")).all()
    assert set(runs[runs.state == "pruned"].epochs_done) <= {1, 2}
    assert trained == samples.epochs_spent.sum() + 3 * 4
    seeds = runs.groupby("stage").seed.agg(set).to_dict()
    assert seeds == {"search": {0, 1}, "confirm": {2, 3, 4}, "best": {5, 6, 7}}

    curves = project.table("curves")
    assert set(curves[curves.evaluation == "4 bits"].seed) == {5, 6, 7}
    last = curves[curves.evaluation.str.startswith("objective") & (curves.iteration == 4)]
    complete = samples[samples.state == "complete"]
    by_all_seeds = last[last.seed < 5].groupby("cell").accuracy.mean()
    assert by_all_seeds.tolist() == pytest.approx(complete.objective.tolist())
    by_first_seeds = last[last.seed < 2].groupby("cell").accuracy.mean()
    leaders = list(set(runs[runs.stage == "confirm"].cell))
    assert len(leaders) == 2 < len(complete)
    assert by_first_seeds[leaders].min() >= by_first_seeds.drop(leaders).max()
    (winner,) = set(runs[runs.stage == "best"].cell)
    assert by_all_seeds[winner] == by_all_seeds[leaders].max()
    assert f"Winner: {winner.split()[1]} (" in ran.out
    assert "with the 5 seeds that chose it" in " ".join(ran.out.split())

    assert project.run("results/sweeps/spec/best.yaml").status == 0
    assert project.events == []
    expected = runs[runs.stage == "best"].run_id
    assert project.table("runs", "spec_best").run_id.tolist() == expected.tolist()

    study = optuna.load_study(study_name=None, storage="sqlite:///results/sweeps/spec/optuna.db")
    assert [trial.state.name.lower() for trial in study.trials] == samples.state.tolist()
    assert study.best_value == pytest.approx(complete.objective.max(), abs=1e-6)


def test_the_objective_does_not_see_the_test_examples(project):
    project.run(
        project.tiny(SMALL % "alpha: {choice: [1]}"), "--set", "evaluate={data: 5, examples: 30}"
    )
    search, test = (next(project.root.glob(f"data/**/*-5-{s}-30.npy")) for s in ("search", "test"))
    assert search.read_bytes() != test.read_bytes()


@pytest.mark.parametrize("kind", ["epoch", "rung", "done"])
def test_a_halted_search_ends_as_an_uninterrupted_one_does(project, kind):
    spec = project.tiny(SEARCH)
    project.run(spec, "--results", "whole")
    whole = project.epochs_trained
    project.halt = lambda job, event: sum(e.kind == kind for e in project.events) == 2
    assert project.run(spec).status == 137
    assert not project.json("status", "spec")["finished"]
    before, project.halt = project.epochs_trained, lambda job, event: False
    project.run(spec)
    assert before + project.epochs_trained == whole
    tables = (project.table("samples", "spec", "--results", path) for path in ("results", "whole"))
    pd.testing.assert_frame_equal(*(table.drop(columns="seconds") for table in tables))
    assert project.json("status", "spec")["finished"]


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_more_samples_grow_a_search_without_replaying_it(project, sampler):
    spec = project.tiny(SEARCH + f"  sampler: {sampler}")
    project.run(spec)
    first = project.table("samples")
    project.run(spec)
    assert project.events == []
    project.run(spec, "--set", "search.samples=13")
    grown = project.table("samples")
    assert grown.lr.head(8).equals(first.lr)
    assert (grown.epochs.head(8) >= first.epochs).all()
    assert grown.lr.nunique() == 13


def test_tpe_learns_from_the_records_and_avoids_what_diverged(project):
    space = "optimizer: {choice: [sgd]}, lr: {log_uniform: [1e-3, 1e15]}"
    spec = project.tiny("base: {clip: null, epochs: 2}" + SMALL % space)
    diverged = {}
    for sampler in ("tpe", "random"):
        project.run(spec, "--set", "search.samples=40", "--set", f"search.sampler={sampler}")
        samples = project.table("samples")
        diverged[sampler] = (samples.state[10:] == "diverged").sum()
        assert samples[samples.state == "diverged"].objective.isna().all()
        assert set(project.table("runs").query("stage == 'best'").state) == {"complete"}
    assert diverged["tpe"] < diverged["random"] / 2


def test_repeats_cost_nothing_and_a_small_space_ends_when_it_is_used_up(project):
    # Without milestones, the two factors give the same runs.
    spec = project.tiny(SMALL % "alpha: {choice: [0, .5, 1]}, lr_factor: {choice: [.1, .2]}")
    project.run(spec)
    assert sorted(project.table("samples").alpha) == [0, 0.5, 1]
    assert project.epochs_trained == 3 * (3 + 2 + 5)
    assert project.json("status", "spec")["finished"]


def test_each_arm_has_its_own_study_and_the_same_budget(project):
    project.run(project.tiny("arms: {a: {}, b: {recall: false}}" + SEARCH))
    assert project.table("samples").groupby("arm").size().to_dict() == {"a": 8, "b": 8}
    assert len(optuna.get_all_study_names("sqlite:///results/sweeps/spec/optuna.db")) == 2
    assert project.json("plan", "results/sweeps/spec/best.yaml")["trials"][-1]["arm"] == "b"


def test_pruning_belongs_to_the_trial_and_spares_epochs_already_trained(project):
    spec = project.tiny(SEARCH + "  remember: false\n  confirm: {top: 1, seeds: 1}")
    project.run(spec)
    states, spent = project.table("runs").state, project.table("samples").epochs_spent.sum()
    project.run(spec, "--name", "unpruned", "--set", "search.pruner=none")
    searched = set(project.table("runs", "unpruned").query("stage == 'search'").run_id)
    assert (
        spent + sum(e.kind == "epoch" and e.run_id in searched for e in project.events) == 8 * 2 * 4
    )
    assert project.table("runs").state.equals(states)
    project.run(spec, "--name", "again")
    assert set(project.table("samples", "again").state) == {"complete"}


def test_a_failed_sample_is_retried_by_the_next_run(project):
    spec = project.tiny(SMALL % "alpha: {choice: [0, 1]}")
    (study,) = project.plan(spec).studies
    obstacle = project.store.run(study.sample(0, {"alpha": 0.0}).runs[0]).checkpoint
    obstacle.mkdir(parents=True)
    assert project.run(spec).status == 1
    assert sorted(project.table("samples").state) == ["complete", "failed"]
    obstacle.rmdir()
    assert project.run(spec).status == 0
    assert set(project.table("samples").state) == {"complete"}


def test_concurrency_limits_the_samples_in_flight(project):
    source = jobs_of(project, project.tiny(SEARCH + "  concurrency: 2"))
    assert [bool(source.take()) for _ in range(3)] == [True, True, False]
    assert not source.exhausted


@pytest.mark.parametrize(
    ("window", "message"),
    [
        ("[1500, 1600]", "overlaps the run's training examples"),
        ("[2050, 2200]", "overlaps what evaluate[0] may test on"),
        ("{next: 100}", "a fixed window"),
        ("[2100, 2200]", None),
    ],
)
def test_a_chess_objective_keeps_clear_of_every_range_and_test(project, window, message):
    text = f"""
base: {{problem: chess}}
evaluate: [{{data: {{next: 100}}}}]
search:
  space: {{train_data: {{int: [1000, 2000]}}}}
  samples: 4
  objective: {{data: {window}}}
"""
    ran = project.cli("plan", project.write(text))
    assert ran.status == (2 if message else 0)
    assert message is None or message in ran.err


@pytest.mark.parametrize("name", ["epochs", "train_data", "train_examples"])
def test_a_searched_setting_may_also_be_a_column_of_the_samples(project, name):
    values = {"train_examples": [30, 40]}.get(name, [2, 3])
    spec = project.tiny(SMALL % f"{name}: {{choice: {values}}}")
    assert project.run(spec, figures=name == "epochs").status == 0
    assert sorted(project.table("samples")[{"epochs": "planned_epochs"}.get(name, name)]) == values


def test_a_fresh_seed_that_diverges_scores_nothing_and_a_winner_remains(project, monkeypatch):
    loss = Progressive.loss

    def diverging(method, network, batch):
        return Loss(
            loss(method, network, batch).total * (math.nan if method.settings.seed == 2 else 1)
        )

    monkeypatch.setattr(Progressive, "loss", diverging)
    ran = project.run(project.tiny(SMALL % "alpha: {choice: [0, 1]}" + "  confirm: {seeds: 2}"))
    assert project.table("runs").query("stage == 'best'").state.tolist() == [
        "complete",
        "diverged",
    ]
    assert "Winner: " in ran.out
    assert project.store.winners_file("spec").exists()


@pytest.mark.parametrize(
    ("arm", "flags"),
    [("a", ["--set=recompute=true"]), ("a", ["--set=weight_decay=2e-4"]), ("renamed", [])],
)
def test_a_change_without_effect_goes_on_with_the_same_study(project, arm, flags):
    project.run(project.tiny("arms: {a: {}}" + SEARCH))
    before = project.table("samples")
    for _ in range(2):
        project.run(project.tiny(f"arms: {{{arm}: {{}}}}" + SEARCH), *flags)
        assert project.events == []
    after, same = project.table("samples"), ["lr", "state", "objective"]
    assert after[same].equals(before[same])
    assert set(after.arm) == {arm}
    project.run("spec.yaml", "--set=weight_decay=0")
    assert project.epochs_trained > 0


def test_a_rung_reads_the_answer_by_the_objectives_rule(project):
    text = SMALL.replace("none", "asha\n  grace_epochs: 2").replace(
        "30}", "30, rule: max_confidence}"
    )
    spec = project.tiny(
        "base: {lr: 0.1}" + text.replace("ions: 4", "ions: 30") % "alpha: {choice: [0]}"
    )
    project.run(spec)
    (at_rung,) = (event.score for event in project.events if event.kind == "rung")
    settings = replace(project.plan(spec).studies[0].sample(0, {"alpha": 0}).settings, epochs=2)
    arguments = train(settings).network(), settings, generate("prefix_sums", 5, 30, "search"), 30
    latest, confident = (evaluate(*arguments, rule=rule) for rule in ("latest", "max_confidence"))
    expected = pytest.approx(confident.position_accuracy[-1])
    assert at_rung.position_accuracy == expected != latest.position_accuracy[-1]


def test_a_draw_that_cannot_run_is_drawn_again(project):
    spec = project.tiny(SMALL.replace("data: 5", "data: 8") % "patch_size: {int: [1, 4]}")
    assert project.run(spec).status == 0
    assert sorted(project.table("samples").patch_size) == [1, 2, 4]
    assert project.json("status", "spec")["finished"]


@pytest.mark.parametrize(
    ("lines", "first", "second"),
    [("", 10, 10), ("  sampler: random", 24, 0), ("  concurrency: 24", 24, 0)],
)
def test_on_many_slots_tpe_holds_samples_back_until_it_can_learn(project, lines, first, second):
    spec = project.tiny(SEARCH.replace("samples: 8", "samples: 24") + lines)
    source = jobs_of(project, spec)
    assert ("about 3 rounds in place of 1" in source.advice(100)) == (first < 24)
    assert source.advice(10) == ""
    *jobs, last = iter(source.take, None)
    for job in jobs:
        source.handle_event(job, Event(kind="done", score=Score(0.5, 0.5)))
    assert (len(jobs) + 1, source.take()) == (first, None)
    source.handle_event(last, Event(kind="diverged"))
    assert sum("seed" not in job.label for job in iter(source.take, None)) == second


def test_the_first_rung_is_at_a_sixth_and_past_the_warm_up(project):
    spec = project.tiny(SMALL.replace("none", "asha") % "alpha: {choice: [0, 1]}")
    assert project.plan(spec, "epochs=20").studies[0].rungs(20) == (4, 12)
    assert project.plan(spec, "epochs=20", "warmup_epochs=5").studies[0].rungs(20) == (6,)


def test_a_search_ends_with_a_winner_where_sqlite_cannot_serialize(project, monkeypatch):
    class Old(sqlite3.Connection):
        serialize = None

    monkeypatch.setattr(sqlite3, "connect", functools.partial(sqlite3.connect, factory=Old))
    monkeypatch.setattr("dtsweep.search.sampler._in_memory_storage", _in_memory_storage.__wrapped__)
    assert project.run(project.tiny(SEARCH), "--set=search.samples=2").status == 0
    with closing(sqlite3.connect(project.store.optuna_file("spec"))) as database:
        assert database.execute("SELECT COUNT(*) FROM trials").fetchone() == (2,)
