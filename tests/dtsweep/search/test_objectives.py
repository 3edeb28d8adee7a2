from dataclasses import replace

import optuna
import pytest
import yaml

from dtsweep.analysis.results import Results
from dtsweep.report.figures import search
from dtsweep.store.scores import Score

SEARCH = """
base: {train_data: 2, epochs: 4, lr: 0.05, init_gain: 2}
search:
  space: {%s}
  samples: %d
  pruner: none
  objective: {data: [1, 2], iterations: {per_size: 2}, examples: 30, metric: %s}
"""


def solved_at(curve):
    values = curve.tolist()
    return next(at for at in range(len(values) + 1) if all(v >= 0.95 for v in values[at:])) + 1


@pytest.mark.parametrize(
    ("metric", "of_curve"), [("final", "last"), ("mean", "mean"), ("solved_at", solved_at)]
)
def test_the_objective_is_the_metrics_mean_over_sizes(project, metric, of_curve):
    spec = project.tiny("seeds: 2" + SEARCH % ("lr: {log_uniform: [1e-3, 0.2]}", 5, metric))
    assert project.run(spec, "--set=epochs=15", figures=metric == "solved_at").status == 0
    curves, samples = project.table("curves"), project.table("samples")
    chose = project.table("runs").query("stage != 'best'")
    searched = curves[
        curves.evaluation.str.startswith("objective") & curves.run_id.isin(chose.run_id)
    ]
    assert searched.groupby("data").iteration.max().to_dict() == {1: 2, 2: 4}
    by_test = searched.groupby(["cell", "seed", "data"]).accuracy.agg(of_curve)
    assert samples.objective.tolist() == pytest.approx(by_test.groupby("cell").mean().tolist())
    assert samples.objective.nunique() > 1
    best_of = min if metric == "solved_at" else max
    (winner,) = Results(project.store.sweep("spec"), project.store).winners
    assert samples.objective[winner.sample.number] == best_of(samples[samples.seeds == 3].objective)
    study = optuna.load_study(study_name=None, storage="sqlite:///results/sweeps/spec/optuna.db")
    assert study.best_value == pytest.approx(best_of(samples.objective), abs=1e-6)
    assert " ".join(samples.run_ids).split() == chose.run_id.tolist()


def searched_with(project, means, final=1):
    """Three samples that all score 100%, with these mean accuracies, and then the sweep's end."""
    spec = project.tiny(
        SEARCH % ("alpha: {uniform: [0, 1]}", 3, "final") + "  confirm: {top: 1, seeds: 1}"
    )
    project.run(spec)
    store, (study,) = project.store, project.plan(spec).studies
    for cell, mean in zip(store.samples("spec", study.id), means, strict=True):
        scores = {4: Score(final, 1, mean)}
        store.save_sample("spec", replace(cell, sample=replace(cell.sample, scores=scores)))
    return project.run(spec).out


def test_a_tie_goes_to_the_mean_accuracy_and_is_named(project):
    out = " ".join(searched_with(project, [0.5, 0.9, 0.7]).split())
    said = (
        "Samples #0, #1 and #2 tie at 100.0%. The mean accuracy over iterations puts #1 first, "
        "with 90.0% against 70.0%."
    )
    assert "Winner: #1 " in out
    for text in (out, project.report()):
        assert said in text
        assert "add a harder size" in text


def test_a_tie_at_nothing_asks_for_an_easier_size(project):
    assert "add an easier size" in searched_with(project, [0, 0, 0], final=0)


@pytest.mark.parametrize("cost", ["parameters", "seconds"])
def test_a_cost_gives_a_front_and_an_arm_for_each_point(project, cost):
    space = "width: {int: [2, 14], step: 4}, lr: {log_uniform: [1e-3, 0.1]}"
    spec = project.tiny(SEARCH % (space, 13, "mean") + f"  cost: {cost}")
    ran = project.run(
        spec, "--set=search.pruner=asha", "--set=search.reduction=2", figures=cost == "parameters"
    )
    samples = project.table("samples")
    complete = samples[samples.state == "complete"]
    points = list(zip(complete.objective, complete[cost], strict=True))
    expected = [
        not any(a >= score and c <= price and (a, c) != (score, price) for a, c in points)
        for score, price in points
    ]
    assert complete.pareto.tolist() == expected
    assert samples.pareto.sum() == sum(expected) >= (2 if cost == "parameters" else 1)
    assert samples.parameters.tolist() == [
        3 * (6 * w * w + w * w // 2 + 3 * w) for w in samples.width
    ]

    best = yaml.safe_load(project.store.winners_file("spec").read_text())["arms"]
    assert set(best) == {f"baseline #{n}" for n in samples[samples.pareto]["sample"]}
    assert "The Pareto front:" in ran.out
    assert "The objective against its cost" in project.report()
    results = Results(project.store.sweep("spec"), project.store)
    (plot,) = search.pareto(results.studies["baseline"], results.fronts["baseline"])
    front = samples[samples.pareto].sort_values(cost)
    assert plot.series[0].x == pytest.approx(front[cost].tolist())
    assert plot.series[0].texts == [f"#{number}" for number in front["sample"]]
    study = optuna.load_study(study_name=None, storage="sqlite:///results/sweeps/spec/optuna.db")
    assert {trial.number for trial in study.best_trials} == set(samples[samples.pareto]["sample"])
    assert project.run("results/sweeps/spec/best.yaml").status == 0
    assert project.events == []
