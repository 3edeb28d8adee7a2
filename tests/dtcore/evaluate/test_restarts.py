"""Restarts, against a choice that is made from a list of all the runs."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from scipy import stats

from dtcore.build import build_network
from dtcore.config.parts import BUILT_IN, part
from dtcore.data import generate
from dtcore.devices import batch_size
from dtcore.devices.transfer import tensors
from dtcore.evaluate import Restarts, evaluate, restarts
from dtcore.evaluate.noise import normal_noise
from dtcore.problems import settings_for
from dtcore.train import train

SETTINGS = settings_for(
    "prefix_sums",
    width=8,
    train_data=3,
    max_iters=2,
    train_examples=500,
    batch_size=10,
    epochs=2,
    lr=0.01,
    warmup_epochs=0,
)
EXAMPLES = generate("prefix_sums", 3, 60)
INPUTS, TARGETS = tensors(EXAMPLES, torch.device("cpu"))


@pytest.fixture(scope="module")
def network():
    return train(SETTINGS).network()


@torch.no_grad()
def all_runs(network, options, iterations):
    """Return logits `[runs, iterations, examples, classes, positions]`."""
    runs = []
    for run in range(options.count):
        (state, context), logits = network.start(INPUTS), []
        for done in range(iterations):
            if done % (options.noise_every or iterations) == 0:
                keys = [(run, done, 0)] if done else [(run, 0, number, 0) for number in range(60)]
                state = state + options.noise * normal_noise(keys, state.shape[1:], state.device)
            state = network.step(state, context, done)
            logits.append(network.read(state))
        runs.append(torch.stack(logits))
    return torch.stack(runs)


def first_logit(logits, targets, inputs):
    return logits.flatten(1)[:, 0]


def choose(logits, how):
    """Choose an answer from one example's `[runs, iterations so far, classes, positions]`."""
    answers = [tuple(run[-1].argmax(dim=0).tolist()) for run in logits]
    confidence = [run[-1].double().softmax(dim=0).amax(dim=0).mean().item() for run in logits]
    if how == "steadiest":
        merits = [-run[-4:].diff(dim=0).norm(dim=1).mean(dim=1).sum().item() for run in logits]
    elif how == "vote":
        merits = [(Counter(answers[: n + 1])[a], confidence[n]) for n, a in enumerate(answers)]
    else:
        merits = confidence
    return answers[merits.index(max(merits))], answers


@pytest.mark.parametrize("every", [None, 2])
@pytest.mark.parametrize("how", ["confident", "steadiest", "vote"])
def test_each_count_and_iteration_has_the_choice_among_its_runs(network, how, every):
    options = Restarts(6, 1.5, every, how)
    curve = evaluate(network, SETTINGS, EXAMPLES, 5, restarts=options)
    logits = all_runs(network, options, 5)
    assert [result.count for result in curve.by_restarts] == [1, 2, 4, 6]
    for result in curve.by_restarts:
        for read in range(5):
            choices = [choose(logits[: result.count, : read + 1, row], how) for row in range(60)]
            pairs = list(zip(map(tuple, TARGETS.tolist()), choices, strict=True))
            assert result.accuracy[read] == sum(target == best for target, (best, _) in pairs) / 60
            assert result.ceiling[read] == sum(target in runs for target, (_, runs) in pairs) / 60
    assert curve.accuracy == result.accuracy != curve.by_restarts[0].accuracy
    assert result.ceiling[-1] > result.accuracy[-1]
    assert [row for row, _ in curve.misses] == [n for n, (t, (a, _)) in enumerate(pairs) if t != a]


def test_without_noise_it_is_the_plain_test_and_the_net_is_left_as_it_was(network):
    metric = [first_logit]
    quiet = evaluate(network, SETTINGS, EXAMPLES, 4, restarts=Restarts(3, 0, 1), metrics=metric)
    plain = evaluate(network, SETTINGS, EXAMPLES, 4, metrics=metric)
    assert replace(quiet, by_restarts=()) == replace(
        plain, snapshots=None, miss_snapshots=None, second_example=None
    )
    assert not {"start", "step"} & vars(network).keys()


@pytest.mark.parametrize(
    ("problem", "changes", "rule"),
    [
        ("prefix_sums", {}, "latest"),
        ("prefix_sums", {}, "settled"),
        ("prefix_sums", {"halting": "ponder"}, "latest"),
        ("prefix_sums", {"method": "unrolled", "state_noise": 0.5}, "latest"),
        ("parity", {"model": "gru", "halting": "ponder"}, "latest"),
    ],
)
def test_the_batches_change_nothing(problem, changes, rule, monkeypatch):
    settings = settings_for(problem, width=8, max_iters=3, train_data=4, init_gain=2, **changes)
    given = build_network(settings), settings, generate(problem, 4, 30), 8
    options = {"restarts": Restarts(3, 1.0, 2, "vote"), "metrics": [first_logit], "rule": rule}
    whole = evaluate(*given, **options, patience=1, confidence=0)
    monkeypatch.setitem(batch_size.STATE_SIZE, "cpu", 56)
    batched = evaluate(*given, **options, patience=1, confidence=0)
    assert batched.by_restarts == whole.by_restarts
    assert batched.metrics["first_logit"] == pytest.approx(whole.metrics["first_logit"], abs=1e-5)


def test_a_longer_vote_keeps_no_more_counts(network, monkeypatch):
    sizes, make = [], restarts._Ballot.__init__

    def noted(ballot, *given):
        make(ballot, *given)
        sizes.append(ballot.hashes.numel())

    monkeypatch.setattr(restarts._Ballot, "__init__", noted)
    monkeypatch.setattr(restarts, "MAX_STORED_NUMBERS", 2000)
    for iterations in (4, 40):
        evaluate(network, SETTINGS, EXAMPLES, iterations, restarts=Restarts(3, choose="vote"))
    assert 0 < max(sizes) <= 2000


def test_a_full_ballot_keeps_the_answer_that_has_most_votes():
    ballot = restarts._Ballot(1, INPUTS[:1], 3)
    votes = [int(ballot.add(torch.tensor([[n]]))) for n in (7, 0, 7, 1, 2, 3, 7, 0)]
    assert votes == [1, 1, 2, 1, 1, 1, 3, 1]


@pytest.mark.parametrize("rule", ["latest", "settled", "max_confidence"])
@pytest.mark.parametrize(
    ("model", "halting"),
    [(name, "none") for name in BUILT_IN["model"] if name != "peers"]
    + [(name, halting) for name in ("dt", "transformer", "lstm") for halting in ("act", "ponder")],
)
def test_the_runs_differ_on_every_net_and_a_test_repeats(model, halting, rule):
    problem = "parity" if part("model", model).reads_tokens else "prefix_sums"
    settings = settings_for(
        problem,
        model=model,
        halting=halting,
        width=8,
        heads=1,
        max_iters=3,
        train_data=2,
        init_gain=2,
        halting_bias=-2,
    )
    network, examples = build_network(settings), generate(problem, 2, 100)
    tried = (None, Restarts(1, 1.0), Restarts(1, 1.0, 1), Restarts(4, 1.0), Restarts(4, 1.0))
    *others, again = (
        evaluate(network, settings, examples, 3, rule=rule, restarts=options, metrics=[first_logit])
        for options in tried
    )
    assert others[-1] == again
    one_step = len(again.accuracy) == 1  # Then `noise_every` has no second iteration to act on.
    assert len({tuple(result.metrics["first_logit"]) for result in others}) == (
        3 if one_step else 4
    )


def test_noise_is_normal_and_independent_between_keys_and_places():
    noise = normal_noise(
        [(run, 0, 5) for run in range(200)], torch.Size([50, 100]), torch.device("cpu")
    )
    assert stats.kstest(noise.flatten(), "norm").pvalue > 0.01
    between_keys = noise.flatten(1).corrcoef() - torch.eye(200)
    assert between_keys.abs().max() < 5 / 5000**0.5
    assert (noise[..., 1:] * noise[..., :-1]).mean().abs() < 4 / 10**3
