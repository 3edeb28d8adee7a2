"""`accelerate` reaches users' nets and their copies, and changes nothing but the speed."""

import copy
import pickle
import shutil
from unittest import mock

import pytest
import torch
from torch import nn

from dtcore import methods, networks
from dtcore.devices import fast_paths
from dtcore.kernels import REPLACEMENTS, accelerate, chain, weights_fixed, winograd
from dtcore.networks import Conv, DeepThinking, convolutional, lipschitz, peers, transformer, trm
from dtcore.problems import settings_for

needs_the_kernel = pytest.mark.skipif(
    not (shutil.which("cc") and winograd.LANES), reason="needs a C compiler and AVX2"
)


class Damped(DeepThinking):
    def step(self, state, context, done):
        return super().step(state, context, done) / 2


def run_two_iterations(network):
    """Return the logits, and the length of every chain that ran."""
    inputs = torch.arange(24.0).view(2, 1, 12).cos()
    with mock.patch.object(chain, "_forward", wraps=chain._forward) as spy, weights_fixed(network):
        logits = network.read(network.advance(*network.start(inputs), 0, 2))
    return logits, [len(call.args[0]) for call in spy.call_args_list]


def test_every_marked_method_has_a_replacement():
    modules = (networks, convolutional, lipschitz, peers, transformer, trm, methods)
    values = [value for module in modules for value in vars(module).values()]
    classes = {kind for kind in values if isinstance(kind, type)}
    marked = {
        method.__qualname__
        for kind in classes
        for method in vars(kind).values()
        if getattr(getattr(method, "__code__", None), "co_qualname", "").startswith("has_fast_path")
    }
    assert marked == REPLACEMENTS.keys()


@needs_the_kernel
@pytest.mark.parametrize(
    ("kind", "chains"), [(DeepThinking, [1, 1, 10, 3]), (Damped, [1, 1, 5, 5, 3])]
)
def test_a_net_and_its_copies_run_as_chains_to_the_same_logits(kind, chains):
    network = kind(settings_for("prefix_sums", width=16))
    expected, unaccelerated = run_two_iterations(network)
    keys = list(network.state_dict())
    accelerate(network)
    assert (unaccelerated, type(network), list(network.state_dict())) == ([], kind, keys)
    for fast in (network, copy.deepcopy(network), pickle.loads(pickle.dumps(network))):
        logits, ran = run_two_iterations(fast)
        assert ran == chains
        torch.testing.assert_close(logits, expected)
    with fast_paths.without(*fast_paths.ALL):
        assert run_two_iterations(network)[1] == []


@needs_the_kernel
def test_a_conv_in_any_module_is_fast_and_takes_strings():
    layers, strings = nn.Sequential(Conv(1, 8, 8, relu=True)), torch.randn(2, 8, 5)
    expected = torch.conv1d(strings, layers[0].weight[:, :, 0], padding=1).relu()
    accelerate(layers)
    with mock.patch.object(chain, "_forward", wraps=chain._forward) as spy:
        torch.testing.assert_close(layers(strings), expected)
    assert spy.call_count == 1
