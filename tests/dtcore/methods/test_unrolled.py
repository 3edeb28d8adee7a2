"""`method: unrolled`, against plain loops."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices import batch_size, transfer
from dtcore.evaluate import evaluate
from dtcore.methods import Batch
from dtcore.problems import settings_for

CPU = torch.device("cpu")


def built(problem="prefix_sums", **changes):
    settings = settings_for(
        problem, **{"method": "unrolled", "width": 8, "train_data": 5} | changes
    )
    return settings, build_network(settings)


def unrolls(size=None, **changes):
    batch = Batch(None, None, np.random.PCG64(0), size)
    method = built(**changes)[1].trained_by
    return np.array([method.unroll(batch) for _ in range(4000)])


def test_each_depth_has_its_distribution():
    assert {*map(tuple, unrolls(max_iters=7))} == {(0, 7)}
    assert {*map(tuple, unrolls(size=9, depth="size"))} == {(0, 9)}
    shares = np.bincount(unrolls(max_iters=4, depth="uniform")[:, 1]) / 4000
    assert shares == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.03)
    poisson = unrolls(max_iters=32, depth="poisson", gradient_steps=8)
    spread = (32 + 32**2 * (np.exp(0.25) - 1)) ** 0.5  # Of a Poisson with a log-normal rate.
    assert (poisson.sum(1).mean(), poisson.sum(1).std()) == pytest.approx((33, spread), abs=1.2)
    assert (poisson[:, 1] == poisson.sum(1).clip(max=8)).all()


def test_a_head_start_is_drawn_up_to_a_multiple_of_the_depth_and_a_fixed_net_ends_at_its_own():
    assert {*map(tuple, unrolls(max_iters=2, head_start=1.5))} == {(n, 2) for n in range(4)}
    assert {*unrolls(max_iters=3, depth="poisson", model="feedforward").sum(1)} == {1, 2, 3}


@pytest.mark.parametrize("supervise", ["last", "all"])
@pytest.mark.parametrize("model", ["dt", "transformer"])
def test_the_loss_and_its_gradient_are_those_of_the_last_steps(model, supervise):
    _, network = built(model=model, max_iters=5, gradient_steps=2, supervise=supervise)
    inputs, targets = transfer.tensors(generate("prefix_sums", 5, 4), CPU)
    (state, context), losses = network.start(inputs), []
    for done in range(5):
        state = network.step(state.detach() if done == 3 else state, context, done)
        losses.append(functional.cross_entropy(network.read(state), targets))
    expected = losses[-1] if supervise == "last" else (losses[-2] + losses[-1]) / 2
    actual = network.trained_by.loss(network, Batch(inputs, targets, np.random.PCG64(0))).total
    torch.testing.assert_close(actual, expected)
    weights = list(network.parameters())
    gradients = (
        torch.autograd.grad(loss, weights, materialize_grads=True) for loss in (actual, expected)
    )
    torch.testing.assert_close(*gradients)


def test_memory_for_the_backward_pass_grows_with_gradient_steps_and_not_with_depth():
    def saved_numbers(**changes):
        _, network = built(model="transformer", **changes)
        batch = Batch(*transfer.tensors(generate("prefix_sums", 5, 4), CPU), np.random.PCG64(0))
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            network.trained_by.loss(network, batch)
        return sum(sizes)

    assert saved_numbers(max_iters=4, gradient_steps=2) == saved_numbers(
        max_iters=40, gradient_steps=2
    )
    assert saved_numbers(max_iters=40, gradient_steps=20) > 5 * saved_numbers(
        max_iters=40, gradient_steps=2
    )


@pytest.mark.parametrize("rule", ["latest", "settled"])
def test_noise_is_in_tests_too_and_does_not_depend_on_the_batch_size(monkeypatch, rule):
    settings, network = built(model="transformer", state_noise=3.0)
    examples = generate("prefix_sums", 5, 40)
    whole = evaluate(network, settings, examples, 2, rule=rule).position_accuracy
    quiet = evaluate(network, settings.changed(state_noise=0), examples, 2, rule=rule)
    assert quiet.position_accuracy != whole
    monkeypatch.setitem(batch_size.STATE_SIZE, "cpu", 3 * 5 * 8)
    assert evaluate(network, settings, examples, 2, rule=rule).position_accuracy == whole
    state, _ = network.train().trained_by.start(
        network, Batch(*transfer.tensors(examples, CPU), None)
    )
    assert state.std().item() == pytest.approx(3, rel=0.1)


def test_a_recurrent_net_takes_the_depth_on_every_token():
    settings, network = built("addition", train_data=2, max_iters=1)
    batch = Batch(*transfer.tensors(generate("addition", 2, 4), CPU), np.random.PCG64(0))
    plain = build_network(settings.changed(method=None))
    torch.testing.assert_close(*(net.trained_by.loss(net, batch).total for net in (network, plain)))
    one, two = (logits for logits, _ in network.trained_by.answers(network, batch, 1, 2))
    assert not torch.allclose(one, two)
