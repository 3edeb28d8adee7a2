"""`rule: settled`, against a loop that takes one example at a time."""

from functools import cache

import numpy as np
import pytest
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.problems import settings_for
from dtcore.train import train

QUICK = {"train_examples": 500, "batch_size": 20, "epochs": 3, "warmup_epochs": 0, "lr": 0.02}


@cache
def trained():
    return train(
        settings_for("prefix_sums", **QUICK, train_data=4, width=8, max_iters=4, optimizer="muon")
    )


@pytest.mark.parametrize(("patience", "confidence"), [(3, 0.7), (1, 0), (2, 0.95)])
def test_each_example_stops_where_the_rule_says_and_is_not_computed_after(patience, confidence):
    run, examples, cap = trained(), generate("prefix_sums", 7, 60), 12
    network, right, steps = run.network(), [], []
    for one in examples.batches(1):
        (inputs, targets), answers = tensors(one, torch.device("cpu")), []
        state, context = network.start(inputs)
        for done in range(cap):
            state = network.step(state, context, done)
            top, answer = network.read(state).softmax(dim=1).max(dim=1)
            answers.append(answer.tolist())
            if (
                answers[-1 - patience :] == answers[-1:] * (patience + 1)
                and top.min() >= confidence
            ):
                break
        right.append([answers[min(at, done)] == targets.tolist() for at in range(cap)])
        steps.append([min(at, done) + 1 for at in range(cap)])

    computed = []
    network.head.register_forward_hook(lambda _, given, out: computed.append(len(out)))
    rule = {"rule": "settled", "patience": patience, "confidence": confidence}
    curve = evaluate(network, run.settings, examples, cap, **rule)
    assert curve.accuracy == pytest.approx(np.mean(right, axis=0))
    assert curve.steps == pytest.approx(np.mean(steps, axis=0))
    assert sum(computed) == sum(by_cap[-1] for by_cap in steps)
    assert len({by_cap[-1] for by_cap in steps}) > 1
    last = evaluate(network, run.settings, examples, cap, first=cap, **rule)
    assert (last.accuracy, last.steps) == (curve.accuracy[-1:], curve.steps[-1:])


@pytest.mark.parametrize(
    ("problem", "changes", "steps"),
    [
        ("prefix_sums", {"model": "feedforward", "max_iters": 2}, 2),
        ("parity", {}, 1),
        ("parity", {"halting": "act", "halting_bias": -100}, 4),
        ("prefix_sums", {"halting": "act", "halting_bias": 100}, 4),
    ],
)
def test_it_works_on_every_kind_of_net(problem, changes, steps):
    """These nets' answers never change, because their weights are all but 0."""
    settings = settings_for(problem, train_data=4, width=4, init_gain=1e-30, **changes)
    subject = build_network(settings), settings, generate(problem, 4, 5)
    assert evaluate(*subject, 9, rule="settled", confidence=0).steps[-1] == steps
