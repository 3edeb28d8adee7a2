"""How a study spends its epochs and seeds, played out on scores that the test makes up."""

import random

import pytest

from dtsweep.search import pruning
from dtsweep.search.allocation import Allocation
from dtsweep.search.sampler import Sampler
from dtsweep.search.study_state import Step
from dtsweep.store.scores import Score
from dtsweep.store.sweep_records import Sample

SEARCH = """
base: {epochs: 18}
search:
  space: {lr: {log_uniform: [1e-5, 1e-1]}}
  objective: {data: 5, iterations: 4, examples: 30}
"""


def study_with(project, *sets):
    return project.plan(project.tiny(SEARCH), *sets).studies[0]


def played(study, score_of, slots=1):
    """Run the study with jobs that end in random order. A score of None is a divergence."""
    allocation, running, order = Allocation(study), [], random.Random(0)
    stops, trained = study.stops(study.template.settings), 0
    while True:
        while len(running) < slots and (step := allocation.next_step()):
            if step.number not in allocation.samples:
                sample = Sample(
                    study="", number=step.number, parameters=(), seeds=len(study.seeds.first)
                )
                allocation.add(sample, stops)
            allocation.start(step)
            running.append(step)
        if not running:
            return allocation, trained
        step = running.pop(order.randrange(len(running)))
        sample, score = allocation.samples[step.number], score_of(step)
        if step.seed is not None:
            trained += stops[-1]
            allocation.record_seed(*step, Score(score or 0, 0))
            continue
        stop = next(stop for stop in stops if stop > sample.epochs_done)
        trained += (epochs := sample.seeds * (stop - sample.epochs_done))
        if score is None:
            allocation.update(step.number, state="diverged", unscored_epochs=epochs)
        elif allocation.record_score(step.number, stop, Score(score, 0)):
            running.append(step)


def states(allocation):
    return [sample.state for sample in allocation.samples.values()]


@pytest.mark.parametrize("slots", [1, 3, 64])
@pytest.mark.parametrize("seeds", [1, 2])
@pytest.mark.parametrize("epochs", [72, 100, 181, 600])
def test_a_budget_of_epochs_is_kept_and_mostly_used_with_a_winner(project, epochs, seeds, slots):
    study, draws = (
        study_with(project, f"search.budget.epochs={epochs}", f"seeds={seeds}"),
        random.Random(1),
    )
    allocation, trained = played(study, lambda step: draws.random(), slots)
    assert len(allocation.winners()) == 1
    assert allocation.winner_seeds() >= 2
    assert epochs - 18 * (seeds + 2) < trained + 18 * allocation.winner_seeds() <= epochs


def test_samples_that_diverge_are_paid_for_and_others_finish_in_their_place(project):
    study, draws = study_with(project, "search.budget.epochs=400"), random.Random(2)
    allocation, trained = played(
        study, lambda step: None if draws.random() < 0.3 else draws.random()
    )
    assert "diverged" in states(allocation)
    assert states(allocation).count("complete") >= 2
    assert trained + 18 * allocation.winner_seeds() <= 400


@pytest.mark.parametrize("slots", [1, 14])
def test_three_finish_even_if_the_first_sample_leads_at_every_rung(project, slots):
    allocation, _ = played(
        study_with(project, "search.samples=14"), lambda s: 1 / (1 + s.number), slots
    )
    assert states(allocation)[:3] == ["complete"] * 3
    assert states(allocation).count("pruned") >= 9


def test_a_lucky_first_seed_loses_to_a_sample_that_is_better_on_average(project):
    def score_of(step):
        if step.number == 5:
            return 0.1 if step.seed else 0.9
        return 0.8 if step.number == 7 else 0.5 - step.number / 100

    allocation, _ = played(study_with(project, "search.samples=24"), score_of)
    (winner,) = allocation.winners()
    assert (winner.number, winner.seeds_scored) == (7, 3)
    assert allocation.samples[5].score.accuracy == pytest.approx((0.9 + 0.1) / 2)
    assert sorted(len(s.more_seeds) for s in allocation.samples.values() if s.more_seeds) == [
        1,
        1,
        2,
        2,
    ]


def test_each_round_of_the_race_runs_side_by_side_after_the_last_has_ended(project):
    allocation, _ = played(study_with(project, "search.samples=48"), lambda s: s.number / 100)
    for number in allocation.samples:
        allocation.update(number, more_seeds={})
    sizes = []
    while not allocation.is_over:
        steps = []
        while step := allocation.next_step():
            allocation.start(step)
            steps.append(step)
        for step in steps:
            allocation.record_seed(*step, Score(0.5, 0))
        sizes.append(len(steps))
    assert sizes == [8, 4, 2]


def test_a_sample_is_not_pruned_inside_its_own_warm_up(project):
    sets = ("search.samples=9", "search.grace_epochs=1", "warmup_updates=12", "train_examples=50")
    study = study_with(project, *sets, "search.space.batch_size={int: [2, 20]}")
    # An epoch has 40 examples, so the warm-up takes 0.6, 3 and 6 epochs.
    stops = [study.stops(study.sample(0, {"batch_size": n}).settings) for n in (2, 10, 20)]
    assert stops == [(1, 3, 9, 18), (9, 18), (9, 18)]


@pytest.mark.parametrize("seed", range(5))
def test_the_first_samples_cover_every_decade_of_a_range(project, seed):
    study, cells = study_with(project, "search.samples=6", f"search.seed={seed}"), []
    for number in range(4):
        cells.append(Sampler(study).suggest(cells, number))
    assert sorted(f"{cell.settings.lr:e}"[-2:] for cell in cells) == ["02", "03", "04", "05"]


def pruned_at_one(*scores, costs=None):
    return [
        Sample(
            study="",
            number=n,
            parameters=(),
            state="pruned",
            scores={1: Score(score, 1, cost=costs and costs[n])},
            cost=costs and "parameters",
        )
        for n, score in enumerate(scores)
    ]


def test_a_pruned_sample_goes_on_once_it_is_in_the_best_third():
    def survivors(*scores):
        return [sample.number for sample in pruning.survivors(pruned_at_one(*scores), 3)]

    assert survivors(0.9, 0.8) == []
    assert survivors(0.9, 0.8, 0.1, 0.2, 0.3) == [0]
    assert survivors(0.9, 0.8, 0.1, 0.2, 0.3, 0.85) == [0, 5]


def test_a_cheap_sample_is_not_pruned_for_losing_to_costly_ones():
    samples = pruned_at_one(0.9, 0.8, 0.2, 0.2, costs=[100, 100, 100, 10])
    assert [sample.number for sample in pruning.survivors(samples, 3)] == [0, 3]


def test_a_step_is_a_function_of_the_records(project):
    study, draws = study_with(project, "search.budget.epochs=300"), random.Random(3)
    allocation, _ = played(study, lambda step: draws.random())
    leader = allocation.winners()[0]
    seed = max(leader.more_seeds)
    resumed = Allocation(study)
    for number, sample in allocation.samples.items():
        resumed.add(sample, allocation.stops[number])
    assert resumed.is_over
    resumed.update(
        leader.number, more_seeds={s: v for s, v in leader.more_seeds.items() if s != seed}
    )
    assert resumed.next_step() == Step(leader.number, seed)
