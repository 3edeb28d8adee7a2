"""TRM, and the parts that it is trained and tested with."""

import math

import pytest
import torch
from torch.nn import functional

from dtcore.build import attached_method, build_for_shapes, build_network
from dtcore.checkpoint import Checkpoint
from dtcore.data import generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import Restarts, evaluate
from dtcore.evaluate.restarts import adding_noise
from dtcore.methods.halt_head import fewest_segments
from dtcore.methods.targets import as_stablemax
from dtcore.optim.adam_atan2 import AdamAtan2
from dtcore.problems import settings_for
from dtcore.train import train
from dtcore.train.loop import train_epochs
from tests.dtcore.batches import seeded_batch

EXAMPLES = generate("grid_mazes", 4, 30)
INPUTS, TARGETS = tensors(EXAMPLES, torch.device("cpu"))


def small(**changes):
    trm = {"model": "trm", "width": 8, "heads": 2, "cycles": 2, "method": "unrolled"}
    return settings_for("grid_mazes", **trm | {"train_data": 4, "max_iters": 2} | changes)


@pytest.mark.parametrize(
    ("problem", "changes", "millions"),
    [("sudoku", {"mixer": "mlp"}, 5.0), ("grid_mazes", {"train_data": 30, "heads": 8}, 6.8)],
)
def test_the_published_nets_have_the_published_sizes(problem, changes, millions):
    settings = settings_for(problem, model="trm", width=512, layers=2, **changes)
    weights = build_for_shapes(settings).parameters()
    assert round(sum(weight.numel() for weight in weights) / 1e6, 1) == millions


@pytest.mark.parametrize("mixer", ["attention", "mlp"])
def test_an_iteration_is_the_papers_cycle(mixer):
    network = build_network(small(mixer=mixer)).eval()
    state, x = network.start(INPUTS)
    y, z = (first.expand_as(x) for first in network.first_states)
    for done in range(2):
        for _ in range(2):
            z = network.f(z + y + x)
        y = network.f(y + z)
        state = network.step(state, x, done)
    expected = network.head(y[:, 16:]).view(30, 4, 4, 2).movedim(-1, 1)
    torch.testing.assert_close(network.read(state), expected)
    torch.testing.assert_close(network.features(state, None), y[:, 0])


def test_only_attention_takes_another_size():
    for mixer, is_refused in (("attention", False), ("mlp", True)):
        settings = small(mixer=mixer)
        assert bool(build_network(settings).refuse_input(6, settings)) == is_refused


def test_dropout_acts_in_training_alone():
    network = build_network(small(dropout=0.5))
    state, x = network.start(INPUTS)
    for is_training in (True, False):
        one, other = (network.train(is_training).step(state, x, 0).latent for _ in range(2))
        assert torch.equal(one, other) != is_training


def test_stablemax_weighs_a_logit_as_the_paper_does():
    logits = torch.tensor([[3.0, 0.0, -1.0]], requires_grad=True)
    torch.testing.assert_close(as_stablemax(logits).softmax(1), torch.tensor([[4, 1, 0.5]]) / 5.5)
    assert torch.autograd.grad(as_stablemax(logits).sum(), logits)[0].tolist() == [[0.25, 1, 0.5]]
    losses = [
        attached_method(build_network(small(stablemax=stablemax, label_smoothing=0)))
        .cross_entropy(
            functional.one_hot(TARGETS).movedim(-1, 1) * 2.0, seeded_batch(INPUTS, TARGETS)
        )
        .item()
        for stablemax in (True, False)
    ]
    assert losses == pytest.approx([math.log(4 / 3), math.log(1 + math.exp(-2))], rel=1e-5)


@pytest.mark.parametrize("scale", [1, 1e-15])
def test_adam_atan2_takes_the_same_steps_at_any_scale_of_the_gradient(scale):
    weight = torch.nn.Parameter(torch.ones(1))
    optimizer = AdamAtan2([{"params": [weight], "lr": 0.1}], decay=0.5, beta2=0.95)
    expected, mean, square = 1, 0, 0
    for count, gradient in enumerate([2, -1, 0.5], start=1):
        weight.grad = torch.tensor([scale * gradient], dtype=torch.float32)
        optimizer.step()
        mean, square = 0.9 * mean + 0.1 * gradient, 0.95 * square + 0.05 * gradient**2
        change = math.atan2(mean / (1 - 0.9**count), math.sqrt(square / (1 - 0.95**count)))
        expected = 0.95 * expected - 0.1 * change
    assert weight.item() == pytest.approx(expected, rel=1e-5)


def test_a_tenth_of_the_examples_must_wait_for_2_to_all_segments():
    fewest = fewest_segments(seeded_batch(torch.zeros(20_000)), 5)
    shares = fewest.bincount() / len(fewest)
    assert shares.tolist() == pytest.approx([0.9, 0, 0.025, 0.025, 0.025, 0.025], abs=0.006)


@pytest.mark.parametrize("bias", [-5.0, 5.0])
def test_under_carry_the_head_and_not_the_target_ends_an_example(bias):
    network = build_network(small(carry=True, halt_head=True))
    method, batch = attached_method(network), seeded_batch(INPUTS, TARGETS)
    method.halt_head.bias.data.fill_(bias)
    loss = method.loss(network, batch)
    assert loss.terms["halt"].item() == pytest.approx(0.5 * math.log1p(math.exp(bias)), rel=1e-3)
    staying = (method.slots.coming.segments > 0).sum()
    assert staying == 30 if bias < 0 else 0 < staying < 9


def test_choose_halt_takes_the_restart_that_the_head_likes_best():
    settings = small(halt_head=True, train_examples=2000, batch_size=20, epochs=2, width=16)
    network, restarts = train(settings).network("last").eval(), Restarts(3, 2.0, choose="halt")
    method, merits, wrong = attached_method(network), [], []
    for run in range(3):
        with adding_noise(network, restarts, run, range(30)), torch.no_grad():
            state, x = network.start(INPUTS)
            state = network.advance(state, x, 0, 2)
        merits.append(method.halt_logit(network, state, INPUTS))
        wrong.append((EXAMPLES.problem.predict(network.read(state), INPUTS) != TARGETS).sum((1, 2)))
    chosen = torch.stack(wrong).gather(0, torch.stack(merits).argmax(0)[None])[0]
    assert not torch.equal(chosen, wrong[0])
    curve = evaluate(network, settings, EXAMPLES, 2, restarts=restarts)
    assert list(curve.misses) == [(n, count) for n, count in enumerate(chosen.tolist()) if count]


def test_trms_recipe_resumes_to_the_same_bits():
    recipe = {"optimizer": "adam_atan2", "carry": True, "halt_head": True, "dropout": 0.1}
    settings = small(train_examples=50, epochs=2, ema=0.9, **recipe)
    first, last = train_epochs(settings, splits_for(settings), "cpu")
    stored = Checkpoint.from_bytes(first.as_bytes(), "")
    (resumed,) = train_epochs(settings, splits_for(settings), "cpu", stored)
    assert resumed.weights_id == last.weights_id
