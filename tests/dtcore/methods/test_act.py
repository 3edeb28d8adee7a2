from unittest import mock

import hypothesis
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import Examples, generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.methods import ACT
from dtcore.methods.halting import HaltingUnit
from dtcore.methods.progressive import Unroll
from dtcore.networks import Network
from dtcore.problems import PROBLEMS, settings_for
from dtcore.results.records import Epoch
from dtcore.train import train
from dtcore.train.loop import train_epochs
from tests.dtcore.batches import batch_with, seeded_batch

CPU = torch.device("cpu")
SIZES = {"prefix_sums": 6, "mazes": 5, "parity": 6, "logic": 3, "addition": 2, "sort": 4}


def small(problem, **changes):
    shared = {"halting": "act", "width": 8, "max_iters": 6, "halting_bias": -0.5, "epochs": 2}
    shared |= {"train_data": SIZES[problem], "train_examples": 40, "batch_size": 8}
    return settings_for(problem, **shared | changes)


def net_with_varied_halting(settings):
    """Build a net whose examples halt at different steps."""
    network = build_network(settings.changed(init_gain=2))
    network.trained_by.halting_unit.weight.data *= 6
    return network


def batch_of(settings, count=12):
    return tensors(generate(settings.problem, settings.train_data, count), CPU)


def mixture_of(network, settings, inputs, cap=None):
    act = network.trained_by
    return act.mix(
        network,
        seeded_batch(inputs),
        act.thresholds(seeded_batch(inputs)),
        cap or settings.max_iters,
    )


class Scripted(Network):
    """A net whose inputs are its halting outputs.

    Its logits are a one-hot of the step, so their weighted mean equals the halting weights.
    """

    def start(self, inputs):
        return torch.zeros_like(inputs[:, 0]), inputs[:, 0]

    def step(self, state, context, done):
        self.outputs = context[:, done]
        return torch.eye(context.shape[1])[done].expand(len(context), -1)

    def features(self, state, scored):
        return state

    def read(self, state):
        return state[:, None]


def scripted(outputs, **changes):
    inputs = torch.tensor(outputs)[:, None].requires_grad_()
    settings = settings_for("prefix_sums", halting="act", max_iters=len(outputs[0]), **changes)
    network = Scripted()
    network.trained_by = ACT(settings)
    network.trained_by.halting_unit.forward = lambda features: network.outputs
    return inputs, mixture_of(network, settings, inputs)


@pytest.mark.parametrize(
    ("outputs", "weights", "cost", "gradient"),
    [
        ([0.3, 0.5, 0.9, 0.9], [0.3, 0.5, 0.2, 0], 3.2, [-1, -1, 0, 0]),
        ([0.6, 0.395, 0.9], [0.6, 0.4, 0], 2.4, [-1, 0, 0]),
        ([0.995, 0.9], [1, 0], 2, [0, 0]),
        ([0.1, 0.1, 0.1], [0.1, 0.1, 0.8], 3.8, [-1, -1, 0]),
    ],
)
def test_the_worked_examples(outputs, weights, cost, gradient):
    inputs, mixture = scripted([outputs])
    (mixture.ponder.sum() + 0 * inputs.sum()).backward()
    assert mixture.logits.flatten().tolist() == pytest.approx(weights)
    assert mixture.ponder.item() == pytest.approx(cost)
    assert mixture.steps.item() == np.count_nonzero(weights)
    assert inputs.grad.flatten().tolist() == gradient


@given(
    st.lists(st.lists(st.floats(0, 1, width=32), min_size=5, max_size=5), min_size=1, max_size=6),
    st.floats(0, 1),
    st.booleans(),
)
def test_the_weights_are_a_distribution(outputs, epsilon, sampled):
    weights = scripted(outputs, epsilon=epsilon, sampled_halting=sampled)[1].logits
    assert (weights >= 0).all()
    assert weights.sum(dim=2).flatten().tolist() == pytest.approx([1] * len(outputs), abs=1e-6)


def test_sampled_halting_draws_one_step_with_the_mean_fields_chances():
    inputs, mixture = scripted([[0.3, 0.5, 0.9, 0.9]] * 4000, sampled_halting=True)
    assert set(mixture.logits.flatten().tolist()) == {0, 1}
    assert mixture.logits.mean(dim=0)[0].tolist() == pytest.approx([0.3, 0.5, 0.2, 0], abs=0.025)
    # A loss that rises with the step asks every step before the drawn one to halt more.
    (mixture.logits * torch.arange(4)).sum().backward()
    expected = (torch.arange(4) - (mixture.steps - 1)).clamp(max=0)
    assert torch.equal(inputs.grad[:, 0], expected.float())


@pytest.mark.parametrize("problem", SIZES)
@hypothesis.settings(max_examples=5)
@given(seed=st.integers(0, 1000), sampled=st.booleans(), unshared=st.booleans())
def test_an_examples_result_does_not_depend_on_its_batch(problem, seed, sampled, unshared):
    settings = small(problem, seed=seed, sampled_halting=sampled, unshared_steps=unshared)
    network, (inputs, _) = net_with_varied_halting(settings), batch_of(settings, 5)
    act = network.trained_by
    threshold = act.thresholds(seeded_batch(inputs, seed=seed))
    together = act.mix(network, seeded_batch(inputs), threshold, 6)
    alone = [
        act.mix(network, seeded_batch(x[None]), t[None], 6)
        for x, t in zip(inputs, threshold, strict=True)
    ]
    for whole, parts in zip(together[:3], zip(*alone, strict=True), strict=False):
        torch.testing.assert_close(whole, torch.cat(parts), rtol=1e-3, atol=1e-3)


def graves_by_hand(network, settings, inputs, targets):
    """Compute the loss one example at a time, with torch's cells and a flag among the inputs."""
    cell = {"rnn": torch.rnn_tanh_cell, "gru": torch.gru_cell, "lstm": torch.lstm_cell}[
        settings.model
    ]
    problem, sets, loss = PROBLEMS[settings.problem], len(network.state), 0
    given = [torch.cat([w, network.flag[:, None]], 1) for w in network.input.weight.chunk(sets)]

    def step(state, token, done):
        which, flagged = min(done, sets - 1), torch.cat([token, torch.tensor([done == 0])])[None]
        layer, bias = network.state[which], network.input.bias.chunk(sets)[which]
        before = tuple(state) if settings.model == "lstm" else state[0]
        after = cell(flagged, before, given[which], layer.weight, bias, layer.bias)
        return torch.stack(after) if settings.model == "lstm" else after[None]

    for x, y, present, scored in zip(
        inputs, targets, problem.present(inputs), problem.scored(inputs), strict=True
    ):
        state = torch.zeros(1 + (settings.model == "lstm"), 1, settings.width)
        for t in range(int(present.sum())):
            states, weights = [step(state, x[:, t], 0)], []
            while settings.halting == "act":
                output = network.trained_by.halting_unit(states[-1][0])
                if (
                    sum(weights) + output >= 1 - settings.epsilon
                    or len(states) == settings.max_iters
                ):
                    loss = loss + settings.tau * (len(states) + 1 - sum(weights))
                    break
                weights.append(output)
                states.append(step(states[-1], x[:, t], len(states)))
            state = sum(w * s for w, s in zip([*weights, 1 - sum(weights)], states, strict=True))
            logits = network.head(state[0]).view(problem.classes, -1).T
            if scored[t].any():
                loss = loss + functional.cross_entropy(logits, y[t], reduction="sum")
    return loss / len(inputs)


def assert_same_gradients(network, ours, theirs):
    torch.testing.assert_close(ours.reshape(()), theirs.reshape(()), rtol=1e-4, atol=1e-5)
    weights = list(network.parameters())
    gradients = [torch.autograd.grad(x, weights, materialize_grads=True) for x in (ours, theirs)]
    for one, other in zip(*gradients, strict=True):
        torch.testing.assert_close(one, other, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("changes", [{}, {"unshared_steps": True}, {"halting": "none"}], ids=str)
@pytest.mark.parametrize(
    ("problem", "model"),
    [("parity", "rnn"), ("logic", "gru"), ("addition", "lstm"), ("sort", "lstm")],
)
def test_a_recurrent_nets_loss_and_gradients_match_a_loop_written_from_the_paper(
    problem, model, changes
):
    settings = small(problem, model=model, tau=0.1, **changes)
    network = (
        net_with_varied_halting(settings)
        if (settings.halting == "act")
        else build_network(settings)
    )
    inputs, targets = batch_of(settings, 6)
    *_, (_, steps) = network.trained_by.answers(network, seeded_batch(inputs), 6, 6)
    assert len(steps[steps > 0].unique()) > (settings.halting == "act")
    ours = network.trained_by.loss(network, seeded_batch(inputs, targets)).total
    assert_same_gradients(network, ours, graves_by_hand(network, settings, inputs, targets))


def test_a_deep_thinking_net_halts_on_its_scored_pixels_and_keeps_progressive_loss():
    settings = small("mazes", alpha=0.25, tau=0.1)
    network, (inputs, targets) = net_with_varied_halting(settings), batch_of(settings, 4)
    scored, unit = inputs.amax(dim=1) > 0, network.trained_by.halting_unit
    mixed, cost = [], 0
    for maze, mask in zip(inputs, scored, strict=True):
        (state, context), left, logits = network.start(maze[None]), 1, 0
        for steps in range(1, 7):
            state = network.step(state, context, steps - 1)
            output = torch.sigmoid(state[0][:, mask].mean(dim=1) @ unit.weight + unit.bias)
            if left - output <= 0.01 or steps == 6:
                break
            logits, left = logits + output * network.read(state), left - output
        mixed.append(logits + left * network.read(state))
        cost = cost + (steps + left) / 4
    state, context = network.start(inputs)
    late = network.read(
        network.advance(network.advance(state, context, 0, 2).detach(), context, 2, 3)
    )
    full, progressive = (
        functional.cross_entropy(logits, targets, reduction="none")[scored].mean()
        for logits in (torch.cat(mixed), late)
    )
    ours = network.trained_by.loss(network, batch_with(inputs, targets, Unroll(2, 3))).total
    assert_same_gradients(network, ours, 0.75 * full + 0.25 * progressive + 0.1 * cost)


@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("problem", SIZES)
def test_each_iteration_of_a_curve_is_the_result_under_that_cap(problem, sampled):
    settings = small(problem, sampled_halting=sampled)
    network, (inputs, targets) = net_with_varied_halting(settings), batch_of(settings, 30)
    examples, task = generate(problem, settings.train_data, 30), PROBLEMS[problem]
    with mock.patch.dict("dtcore.devices.batch_size.STATE_SIZE", cpu=2**9):
        curve = evaluate(network, settings, examples, 9)
    scored = targets.numel() if task.scored(inputs) is None else task.scored(inputs).sum()
    for cap in range(1, 10):
        logits, steps, *_ = mixture_of(network, settings, inputs, cap)
        wrong = (task.predict(logits, inputs) != targets).flatten(1)
        assert curve.accuracy[cap - 1] == pytest.approx(1 - wrong.any(dim=1).sum().item() / 30)
        assert curve.position_accuracy[cap - 1] == pytest.approx(
            float(1 - wrong.sum() / scored), 1e-5
        )
        assert curve.steps[cap - 1] == pytest.approx(steps[steps > 0].float().mean().item())
    assert evaluate(network, settings, examples, 9, first=9).steps == curve.steps[-1:]


def test_an_evaluation_computes_nothing_for_examples_that_have_halted():
    settings = small("prefix_sums", width=4)
    network = Scripted()
    network.trained_by = ACT(settings)
    network.read = lambda state: state[:, None].expand(-1, 2, -1)
    # As inputs, and so as halting outputs, the bits are -0.5 and 0.5.
    rows = np.array([[1, 1, 0, 0, 0, 0], [0, 1, 1, 1, 0, 0], [0, 0, 1, 1, 1, 1]], dtype=np.uint8)
    with (
        mock.patch.object(network, "step", wraps=network.step) as step,
        mock.patch.object(HaltingUnit, "forward", side_effect=lambda _: network.outputs),
    ):
        curve = evaluate(network, settings, Examples.whole(PROBLEMS["prefix_sums"], rows), 500)
    assert [len(call.args[0]) for call in step.call_args_list] == [3, 3, 2, 2, 1, 1]
    assert curve.steps[:7] == pytest.approx([1, 2, 8 / 3, 10 / 3, 11 / 3, 4, 4])
    assert len(curve.accuracy) == 500


def test_the_levels_of_parity_are_the_results_on_each_count_of_bits():
    settings = small("parity")
    network, examples = net_with_varied_halting(settings), generate("parity", 6, 200)
    levels = evaluate(network, settings, examples, 6).levels
    assert [level.difficulty for level in levels] == [1, 2, 3, 4, 5, 6]
    for level in levels:
        at_level = examples[
            np.flatnonzero(np.count_nonzero(examples.rows, axis=1) == level.difficulty)
        ]
        curve = evaluate(network, settings, at_level, 6)
        expected = (len(at_level), curve.accuracy[-1], curve.steps[-1])
        assert (level.examples, level.accuracy, level.steps) == pytest.approx(expected)


@pytest.mark.parametrize("problem", ["prefix_sums", "parity"])
def test_unshared_weights_serve_every_step_but_the_first(problem):
    settings = small(problem, unshared_steps=True)
    network, (inputs, _) = net_with_varied_halting(settings), batch_of(settings)
    later = network.state[1] if problem == "parity" else network.pairs[1]
    before = [mixture_of(network, settings, inputs, cap).logits for cap in (1, 2)]
    for weight in later.parameters():
        nn.init.zeros_(weight)
    after = [mixture_of(network, settings, inputs, cap).logits for cap in (1, 2)]
    assert list(map(torch.equal, before, after)) == [True, False]


def test_tau_falls_geometrically_from_tau_start():
    run = train(small("parity", tau_start=1, tau=0.001, epochs=4))
    assert [epoch.tau for epoch in run.history] == pytest.approx([1, 0.1, 0.01, 0.001])


def test_a_target_raises_tau_above_it_and_lowers_tau_below_it():
    past = Epoch(epoch=0, loss=1, grad_norm=1, lr=1, val_accuracy=0, seconds=1, tau=0.02)
    act, taus = ACT(small("parity", ponder_target=4)), []
    for steps in (3, 4, 5):
        act.begin_epoch([past])
        taus.append(act.penalty(steps))
    assert taus[0] < taus[1] == 0.02 < taus[2]


@pytest.mark.parametrize("target", [3, 5])
def test_training_meets_a_ponder_target(target):
    sizes = {"width": 16, "lr": 1e-2, "train_examples": 9600, "batch_size": 32}
    run = train(small("parity", ponder_target=target, **sizes))
    assert run.history[-1].steps == pytest.approx(target, rel=0.2)


def test_a_larger_tau_takes_fewer_steps():
    sizes = {"width": 16, "lr": 1e-2, "train_examples": 3200, "batch_size": 32}
    few, many = (train(small("parity", tau=tau, **sizes)).history[-1].steps for tau in (0.3, 1e-4))
    assert few + 0.5 < many


@pytest.mark.parametrize("problem", ["logic", "prefix_sums"])
def test_a_resumed_run_equals_an_uninterrupted_one(problem):
    settings = small(problem, ponder_target=3, sampled_halting=True, fresh_examples=True, epochs=3)
    first, *_, whole = train_epochs(settings, splits_for(settings), CPU)
    *_, resumed = train_epochs(settings, splits_for(settings), CPU, first)
    assert all(torch.equal(whole.last[name], resumed.last[name]) for name in whole.last)
    assert whole.history[-1].tau == resumed.history[-1].tau != first.history[-1].tau


@pytest.mark.parametrize("problem", ["prefix_sums", "sort", "parity"])
def test_halting_trains_in_bfloat16(problem):
    run = train(small(problem, precision="bfloat16", epochs=1, train_examples=10, max_iters=3))
    assert not run.diverged
    assert run.last["trained_by.halting_unit.bias"] != -0.5
