"""torch's own layers give what torch gives, while they are sped up."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn

from dtcore.kernels import chain, products, sped_up
from dtcore.kernels.c_compiler import LANES

pytestmark = pytest.mark.skipif(not LANES, reason="The fast paths need an x86 CPU.")

LAST = torch.channels_last
FAST = {
    "linear": (lambda: nn.Linear(96, 128), lambda: torch.randn(8, 30, 96)),
    "transposed input": (lambda: nn.Linear(96, 128, False), lambda: torch.randn(96, 300).T),
    "a line": (lambda: nn.Conv1d(96, 40, 3, padding="same"), lambda: torch.randn(9, 96, 50)),
    "a grid": (lambda: nn.Conv2d(32, 20, 3, padding=1), lambda: torch.randn(5, 32, 13, 17)),
    "channels last": (
        lambda: nn.Conv2d(32, 20, 3, padding=1, bias=False),
        lambda: torch.randn(5, 32, 13, 17).contiguous(memory_format=LAST),
    ),
    "weights last": (
        lambda: nn.Conv2d(32, 20, 3, padding=1).to(memory_format=LAST),
        lambda: torch.randn(5, 32, 13, 17),
    ),
}
OTHER_CONVOLUTIONS = [
    {"padding": 0},
    {"stride": 2},
    {"dilation": 2},
    {"groups": 2},
    {"padding_mode": "circular"},
    {"kernel_size": (3, 5)},
]


def outcome(layer, inputs):
    """Return the output, and the gradients of a loss that has a second derivative in it."""
    inputs = inputs.detach().requires_grad_()
    out = layer(input=inputs).relu_()
    (slope,) = torch.autograd.grad(out.square().sum(), inputs, create_graph=True)
    loss = out.square().sum() + slope.square().sum()
    return [out, *torch.autograd.grad(loss, [inputs, *layer.parameters()])]


def assert_alike(ours, torchs):
    assert ours[0].stride() == torchs[0].stride()
    for one, other in zip(ours, torchs, strict=True):
        assert (one - other).abs().max() <= 1e-4 * other.abs().max()


@pytest.mark.parametrize("case", FAST)
def test_a_fast_layer_has_torchs_values_gradients_and_layout(case):
    torch.manual_seed(0)
    layer, inputs = (make() for make in FAST[case])
    module, name = (products, "_by_onednn") if type(layer) is nn.Linear else (chain, "_forward")
    with mock.patch.object(module, name, wraps=getattr(module, name)) as spy, sped_up(layer):
        ours = outcome(layer, inputs)
    assert spy.called
    assert "forward" not in vars(layer)
    assert_alike(ours, outcome(layer, inputs))


@pytest.mark.parametrize("changes", OTHER_CONVOLUTIONS, ids=str)
def test_any_other_convolution_stays_torchs(changes):
    layer = nn.Conv2d(64, 64, **{"kernel_size": 3, "padding": 1} | changes)
    inputs = torch.randn(4, 64, 12, 12)
    with sped_up(layer):
        ours = layer(inputs)
    assert torch.equal(ours, layer(inputs))


def test_weights_that_change_between_two_calls_are_seen():
    layer, inputs = (make() for make in FAST["a grid"])
    with sped_up(layer):
        with torch.no_grad():
            layer(inputs)
        layer(inputs).sum().backward()
        assert layer.weight.grad.any()
        teacher = copy.deepcopy(layer)
        layer.weight.data.neg_()
        ours = [layer(inputs), teacher(inputs)]
    negated = 2 * layer.bias[:, None, None] - layer(inputs)
    assert_alike(ours, [layer(inputs), negated])


@pytest.mark.parametrize("case", ["linear", "a grid"])
def test_torchs_transforms_still_see_the_layer(case):
    layer, inputs = (make() for make in FAST[case])
    direction = torch.randn_like(inputs)
    with sped_up(layer), torch.no_grad(), torch.autograd.forward_ad.dual_level():
        dual = layer(torch.autograd.forward_ad.make_dual(inputs, direction))
        slope = torch.autograd.forward_ad.unpack_dual(dual).tangent
        mapped = torch.vmap(layer)(inputs[None])[0]
    torch.testing.assert_close(slope, layer(direction) - layer(direction * 0), atol=1e-5, rtol=0)
    torch.testing.assert_close(mapped, layer(inputs))
