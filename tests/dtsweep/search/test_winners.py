"""What is said of a winner, and going on from its `best.yaml`."""

import numpy as np
import pytest
import yaml

from dtsweep.analysis.importance import importance

SEARCH = """
search:
  space: {%s}
  samples: 3
  objective: {data: 5, iterations: 4, examples: 30}
  confirm: {seeds: 2}
"""
LR = "lr: {log_uniform: [1e-3, 1e-1]}"
BEST = "results/sweeps/spec/best.yaml"


def said(ran):
    return " ".join(ran.out.split())


def test_a_spec_of_three_lines_ablates_the_winner_and_reuses_its_runs(project):
    project.run(project.tiny(SEARCH % LR), "--set=alpha=0.5")
    winner = project.table("runs").query("stage == 'best'")
    for section, cells in (
        ("ablate: {alpha: [0], recall: [false]}", 3),
        ("grid: {alpha: [0.5, 1]}", 2),
    ):
        ran = project.run(project.write(f"extends: {BEST}\nname: next\n{section}", "next"))
        runs = project.table("runs", "next")
        assert set(winner.run_id) < set(runs.run_id)
        assert set(runs.lr) == set(winner.lr)
        assert (ran.status, project.epochs_trained) == (0, (cells - 1) * 2 * 3)
        notes = project.table("comparisons", "next").note
        assert notes.str.contains("The tuning was unequal: the search spec tuned").all()


def test_a_rule_is_tuned_on_a_narrow_net_and_carried_to_a_wide_one(project):
    text = "variables: {base_lr: 0.01}\nbase: {lr: '= base_lr * 4 / width'}"
    project.run(project.tiny(text + SEARCH % f"base_{LR}"))
    best = yaml.safe_load(project.store.winners_file("spec").read_text())
    (chosen,) = set(project.table("runs").query("stage == 'best'").base_lr)
    assert (best["variables"], best["base"]["lr"]) == ({"base_lr": chosen}, "= base_lr * 4 / width")
    assert "arms" not in best
    assert "seeds: [1, 2]\n" in project.store.winners_file("spec").read_text()
    project.run(project.write(f"extends: {BEST}\ngrid: {{width: [4, 16]}}", "wide"))
    assert project.epochs_trained == 2 * 3
    rates = project.table("runs", "wide").groupby("width").lr.first()
    assert rates.tolist() == pytest.approx([chosen, chosen / 4])


def test_best_yaml_keeps_only_what_differs_in_its_arms(project):
    project.import_puzzles()
    text = """
base: {problem: chess, data_source: lichess, train_data: 40, width: 4, epochs: 1, batch_size: 8}
arms: {a: {}, b: {recall: false, resources: {fast: false}}}
grid: {blocks: [1]}
evaluate: [{data: {next: 10}, iterations: 2}]
"""
    search = (SEARCH % LR).replace(
        "data: 5, iterations: 4, examples: 30", "data: [100, 110], iterations: 2"
    )
    assert project.run(project.write(text + search), "--set=search.samples=1").status == 0
    best = yaml.safe_load(project.store.winners_file("spec").read_text())
    assert best["evaluate"] == [{"data": {"next": 10}, "iterations": 2}]
    assert best["arms"] == {
        "a (blocks=1)": {},
        "b (blocks=1)": {"recall": False, "resources": {"fast": False}},
    }
    assert (project.run(BEST).status, project.events) == (0, [])
    ablation = project.plan(project.write(f"extends: {BEST}\nablate: {{alpha: [1]}}", "next"))
    assert [cell.arm for cell in ablation.sweep.cells] == [*best["arms"], "alpha=1"]


def test_best_yaml_is_found_in_the_results_folder_or_asked_for(project):
    child = project.write(f"extends: {BEST}", "next")
    ran = project.cli("plan", child, "--results=other")
    assert (ran.status, "Run the search spec first." in " ".join(ran.err.split())) == (2, True)
    project.run(project.tiny(SEARCH % LR), "--results=other")
    assert project.json("plan", child, "--results=other")["epochs_to_train"] == 0


def test_a_winner_that_was_the_users_guess_is_called_so(project):
    spec = project.tiny(SEARCH % LR + "  start: [{lr: 0.02}]")
    text = said(project.run(spec, "--set=search.samples=1"))
    assert "The winner, lr=0.02, is the guess from `start`." in text
    assert "The search chose" not in text
    assert "The search chose lr=" in said(
        project.run(project.tiny(SEARCH % LR, "unguessed"), "--set=search.remember=false")
    )


def test_an_arm_that_fixes_the_searched_setting_is_compared_with_a_caveat(project):
    text = "base: {train_data: 2, epochs: 15, init_gain: 2}\narms: {tuned: {}, fixed: {lr: 1e-5}}"
    ran = project.run(project.tiny(text + SEARCH % LR), "--set=evaluate[0].data=2")
    clause = "tuned was chosen from 3 samples and fixed from 1, and only tuned had its lr searched"
    assert f"the tuning was unequal, since {clause}" in said(ran)
    (note,) = project.table("comparisons").query("evaluation == '2 bits'").note
    assert clause in note


def test_a_search_that_fine_tunes_scores_its_winner_on_new_seeds_of_the_same_parents(project):
    project.run(project.tiny("seeds: 2", "parent"))
    search = (SEARCH % LR).replace("  confirm: {seeds: 2}\n", "")
    assert (
        project.run(project.tiny("seeds: 2\nbase: {init_from: {sweep: parent}}" + search)).status
        == 0
    )
    winner = project.table("runs").query("stage == 'best'")
    assert winner.seed.tolist() == [2000, 2001]
    assert set(winner.init_from) == set(project.table("runs", "parent").run_id)
    assert (project.run(BEST).status, project.events) == (0, [])


def random_samples(rng, count):
    return [
        {"lr": rng.random(), "alpha": rng.random(), "optimizer": rng.choice(["a", "b"])}
        for _ in range(count)
    ]


@pytest.mark.parametrize("count", [10, 14, 40])
def test_no_setting_matters_where_scores_are_noise(count):
    rng = np.random.default_rng(0)
    found = [importance(random_samples(rng, count), rng.random(count)).mattered for _ in range(100)]
    assert sum(map(bool, found)) <= 7


def test_the_settings_that_decide_the_score_matter_and_no_other():
    rng = np.random.default_rng(0)
    drawn = random_samples(rng, 40)
    scores = [
        0.1 * (v["optimizer"] == "a") - (v["lr"] - 0.5) ** 2 + rng.normal(0, 0.02) for v in drawn
    ]
    found = importance(drawn, scores)
    assert {name for name, _ in found.mattered} == {"lr", "optimizer"}
    assert found.explained > 0.5
