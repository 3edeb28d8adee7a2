"""A test that skips converged tiles, against one that reads every iteration's logits."""

import shutil
from unittest import mock

import pytest
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices import fast_paths
from dtcore.evaluate import evaluate
from dtcore.kernels import winograd
from dtcore.kernels.converged_tiles import TiledBatch
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.problems import settings_for
from dtcore.problems.mazes import Mazes
from dtcore.train import train

pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and winograd.LANES), reason="needs a C compiler and AVX2"
)


def in_full(*given, **options):
    with mock.patch("dtcore.evaluate.tester.tile_skipper", return_value=None):
        return evaluate(*given, **options)


def with_work(*given, **options):
    """Return the result, and how many tiles were convolved for it."""
    iterate = TiledBatch.iterate
    with mock.patch.object(TiledBatch, "iterate", autospec=True, side_effect=iterate) as spy:
        curve = evaluate(*given, **options)
    return curve, sum(batch.convolved for batch in {call.args[0] for call in spy.call_args_list})


@pytest.fixture(scope="module")
def adder():
    recipe = {"width": 24, "init_gain": 1.2, "max_iters": 8, "label_smoothing": 0.18, "lr": 0.011}
    recipe |= {"optimizer": "muon", "weight_decay": 0.16, "scheduler": "cosine", "epochs": 4}
    data = {"train_data": 12, "fresh_examples": True, "train_examples": 3000, "batch_size": 20}
    settings = settings_for("prefix_sums", **recipe, **data, warmup_epochs=0, warmup_updates=100)
    return train(settings).network(), settings


def test_a_trained_net_gets_the_same_result_for_a_fraction_of_the_work(adder):
    examples = generate("prefix_sums", 203, 20)
    curve, work = with_work(*adder, examples, 200)
    with fast_paths.without("converged tiles"):
        unskipped, all_work = with_work(*adder, examples, 200)
    assert curve == unskipped == in_full(*adder, examples, 200)
    assert curve.position_accuracy[0] < 0.6 < curve.position_accuracy[-1]
    assert all_work == 20 * 51 * 8 * 200
    assert work < all_work / 2


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("problem", "size", "changes"),
    [
        ("prefix_sums", 37, {"width": 24}),
        ("prefix_sums", 30, {"patch_size": 3, "blocks": 1, "recall": False, "init_gain": 2.0}),
        ("mazes", 5, {"init_gain": 2.2}),
        ("mazes", 7, {"patch_size": 2, "blocks": 3, "width": 20}),
        ("mazes", 3, {"recall": False, "init_gain": 9.0}),  # Its state overflows.
    ],
)
def test_every_shape_of_net_gets_the_same_result(problem, size, changes, threads, monkeypatch):
    monkeypatch.setattr("dtcore.kernels.winograd.NARROWEST_FOR_THREADS", 0)
    settings = settings_for(problem, **{"width": 16} | changes)
    given = build_network(settings), settings, generate(problem, size, 7), 40
    torch.set_num_threads(threads)
    try:
        with mock.patch("dtcore.evaluate.tester.batch_size_for", return_value=12):
            curve, work = with_work(*given)
    finally:
        torch.set_num_threads(1)
    assert work
    assert curve == in_full(*given)


@pytest.mark.parametrize("tap", [(0, 0), (0, 2), (2, 0), (2, 2), (1, 0), (0, 1), (1, 2), (2, 1)])
def test_a_converged_tile_is_convolved_again_when_its_neighbour_moves(tap):
    """The net moves a maze's start along, a pixel in each iteration, and answers 1 there."""
    settings = settings_for("mazes", width=8, recall=False)
    network = build_network(settings).requires_grad_(False)
    for weight in network.parameters():
        weight.zero_()
    network.projection.weight[0, :2, 1, 1] = torch.tensor([-1.0, 1.0])
    block = network.pairs[0][0]
    block.conv1.weight[0, 0, 1, 1] = block.conv2.weight[0, 0, *tap] = 1
    block.conv2.weight[0, 0, 1, 1] = -1
    first, second, last = network.head
    first.weight[0, 0, 1, 1] = second.weight[0, 0, 1, 1] = last.weight[1, 0, 1, 1] = 1
    network.projection.weight[1, :, 1, 1] = 1  # Class 0 has a lead over rounding, on open squares.
    first.weight[1, 1, 1, 1] = second.weight[1, 1, 1, 1] = last.weight[0, 1, 1, 1] = 0.1
    given = network, settings, generate("mazes", 15, 6), 30
    curve, work = with_work(*given)
    assert curve.position_accuracy == in_full(*given).position_accuracy
    assert len(set(curve.position_accuracy[8:])) > 1
    assert 0 < work < 6 * 81 * 7 * 30


def test_a_state_that_shrinks_towards_zero_has_not_converged():
    """Only the signs of its logits count, and those may change at any scale."""
    settings = settings_for("prefix_sums", width=16, recall=False, blocks=1)
    network = build_network(settings).requires_grad_(False)
    block = network.pairs[0][0]
    block.conv1.weight.zero_()[:, :, 0, 1] = torch.eye(16)
    block.conv2.weight.zero_()[:, :, 0, 1] = -0.5 * torch.eye(16)
    examples = generate("prefix_sums", 4, 2)
    _, work = with_work(network, settings, examples[examples.encode()[0].any(axis=(1, 2))][:1], 60)
    assert work >= 2 * 60


class Lenient(Mazes):
    def wrong_positions(self, predicted, inputs, targets):
        return torch.zeros_like(targets).bool()


class Damped(DeepThinking):
    def step(self, state, context, done):
        return super().step(state, context, done) / 2


def test_what_a_subclass_a_hook_or_loops_change_is_never_skipped():
    settings = settings_for("mazes", width=8)
    mazes, hooked = generate("mazes", 5, 2), build_network(settings)
    hooked.head[0].register_forward_hook(lambda *_: None)
    damped = build_network(settings)
    damped.__class__ = Damped
    cases = [(damped, mazes), (hooked, mazes)] + [
        (build_network(settings), mazes.whole(problem, mazes.rows))
        for problem in (Lenient(), Mazes(loops=0.1))
    ]
    assert [with_work(net, settings, examples, 3)[1] for net, examples in cases] == [0] * 4


def counting_net():
    """Channel 0 holds a million, and channel 1 counts. It answers 1 once the count is over 50."""
    settings = settings_for("prefix_sums", width=16, blocks=1)
    network = build_network(settings).requires_grad_(False)
    for weight in network.parameters():
        weight.zero_()
    network.projection.weight[[0, 2], 0, 0, 1] = torch.tensor([1e6, 50.5])
    network.recall.state.weight[[0, 1, 2], [0, 1, 2], 0, 1] = 1
    network.recall.input.weight[1, 0, 0, 1] = 1
    first, second, last = network.head
    for layer in (first, second):
        layer.weight[[1, 2], [1, 2], 0, 1] = 1
    last.weight[[1, 0], [1, 2], 0, 1] = 1
    one_bit = generate("prefix_sums", 1, 40)
    return network, settings, one_bit[one_bit.encode()[1][:, 0] == 1]


def test_a_counter_beside_a_far_larger_channel_has_not_converged():
    curve, work = with_work(*counting_net(), 60)
    assert work
    assert curve.accuracy == in_full(*counting_net(), 60).accuracy == [0] * 50 + [1] * 10


def test_auto_waits_for_that_counter():
    for test in (evaluate, in_full):
        assert test(*counting_net(), 16, most=256).accuracy[-1] == 1
