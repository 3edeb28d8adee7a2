"""A net whose convolutions run as chains, against the same net in float64, layer by layer."""

import copy
import shutil
import statistics
from unittest import mock

import pytest
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.transfer import tensors
from dtcore.kernels import accelerate, chain, weights_fixed, winograd
from dtcore.networks import Conv, DeepThinking
from dtcore.problems import settings_for

pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and winograd.LANES), reason="needs a C compiler and AVX2"
)


def outcome(network, inputs):
    """Return the logits without and with a graph, and every gradient."""
    with weights_fixed(network):
        state, context = network.start(inputs)
        with torch.no_grad():
            plain = network.read(network.advance(state, context, 0, 3))
        later = network.step(network.advance(state, context, 0, 2), context, 2)
        logits = network.read(later)
        logits.square().sum().backward()
    return [plain, logits, *(weight.grad for weight in network.parameters())]


def assert_rounds_to_float64(network, problem="prefix_sums"):
    """Now and then, rounding flips a ReLU whose input is almost 0. A bug shows in every batch."""
    errors = []
    for batch in generate(problem, 3 if problem == "mazes" else 13, 10).batches(2):
        inputs, _ = tensors(batch, torch.device("cpu"))
        network.zero_grad()
        exact = outcome(copy.deepcopy(network).double(), inputs.double())
        pairs = zip(outcome(network, inputs), exact, strict=True)
        errors.append(max((ours - right).norm() / right.norm() for ours, right in pairs))
    assert 0 < statistics.median(errors) <= 2e-5


@pytest.mark.parametrize("problem", ["prefix_sums", "mazes"])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"width": 20, "blocks": 1},
        {"width": 48, "recall": False},
        {"model": "feedforward", "max_iters": 3},
        {"recompute": True},
    ],
    ids=str,
)
def test_values_and_gradients_move_only_by_rounding(problem, changes):
    settings = settings_for(problem, **{"width": 16, "init_gain": 1.5} | changes)
    with mock.patch.object(chain, "_forward", wraps=chain._forward) as forward:
        assert_rounds_to_float64(build_network(settings), problem)
    assert max(len(call.args[0]) for call in forward.call_args_list) >= 9


class HalvedStep(DeepThinking):
    def step(self, state, context, done):
        return super().step(state, context, done) / 2


class HalvedBlocks(DeepThinking):
    def through_blocks(self, state, done):
        return super().through_blocks(state, done) / 2


def halved(module, inputs, output):
    return output / 2


@pytest.mark.parametrize("kind", [HalvedStep, HalvedBlocks])
def test_a_method_that_a_subclass_overrides_is_not_skipped(kind):
    network = kind(settings_for("prefix_sums", width=16))
    accelerate(network)
    assert_rounds_to_float64(network)


@pytest.mark.parametrize(
    "layer", ["recall.state", "pairs.0", "pairs.0.1", "pairs.0.0.conv1", "head", "head.2"]
)
def test_a_hook_is_not_skipped(layer):
    network = build_network(settings_for("prefix_sums", width=16))
    network.get_submodule(layer).register_forward_hook(halved)
    assert_rounds_to_float64(network)


def test_a_layer_that_does_not_fit_never_reaches_the_c():
    network = build_network(settings_for("prefix_sums", width=16))
    network.pairs[0][0].conv2 = Conv(1, 32, 16)
    accelerate(network)
    with pytest.raises(ValueError, match="A convolution needs"):
        outcome(network, torch.zeros(1, 1, 8))


def test_a_grid_large_enough_to_be_fetched_ahead_gives_torchs_values():
    image, kernel = torch.randn(1, 16, 101, 103), torch.randn(16, 16, 3, 3)
    expected = torch.conv2d(image.double(), kernel.double(), padding=1) + image
    link = chain.Link(winograd.prepared(kernel), adds="context", relu=False)
    actual = chain.run_chain([link], image, image)
    assert (actual - expected).norm() <= 1e-5 * expected.norm()
