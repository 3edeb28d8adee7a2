"""The fused transformer block, against torch's own operations in float64."""

import copy
from unittest import mock

import pytest
import torch
from torch import nn

from dtcore.devices import fast_paths
from dtcore.kernels import accelerate, c_compiler, encoder
from dtcore.networks.transformer import Block, Layer

pytestmark = pytest.mark.skipif(not c_compiler.LANES, reason="needs AVX2")


def block_of(width, heads, causal=True, window=None, rotary=True, layers=2):
    torch.manual_seed(0)
    block = Block(
        *(Layer(width, heads, causal, window, rotary) for _ in range(layers)), nn.LayerNorm(width)
    )
    for weight in block.parameters():
        weight.data += 0.3 * torch.randn_like(weight)
    accelerate(block)
    return block


def with_gradients(block, state):
    state = state.clone().requires_grad_()
    out = block(state)
    out_grad = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    return [out, *torch.autograd.grad((out * out_grad).sum(), [state, *block.parameters()])]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((16, 13, 12), {"heads": 2, "window": 2}),
        ((11, 150, 12), {"heads": 2, "window": 3, "causal": False}),
        ((9, 20, 10), {"heads": 2, "rotary": False}),
        ((33, 1, 12), {"heads": 2, "causal": False}),
        ((8, 5, 7, 8), {"heads": 2, "window": 1}),
        ((8, 4, 3, 8), {"heads": 2, "causal": False}),
    ],
    ids=str,
)
def test_its_result_and_its_gradients_are_torchs(shape, options, threads):
    block, state = block_of(shape[-1], **options), 3 * torch.randn(shape)
    expected = with_gradients(copy.deepcopy(block).double(), state.double())
    torch.set_num_threads(threads)
    try:
        with mock.patch.object(Layer, "forward", side_effect=AssertionError):
            actual = with_gradients(block, state)
    finally:
        torch.set_num_threads(1)
    for ours, exact in zip(actual, expected, strict=True):
        assert (ours - exact).norm() <= 1e-4 * exact.norm() + 1e-4


def test_a_nan_stays_in_its_own_example():
    state = torch.randn(16, 5, 12)
    state[3, 0, 0] = torch.nan
    assert block_of(12, 2)(state).isnan().all(dim=2).sum(dim=1).tolist() == [0, 0, 0, 5] + [0] * 12


def test_a_hook_gets_the_layers_one_by_one():
    block, calls = block_of(12, 2), []
    block[1].widen.register_forward_hook(lambda *_: calls.append(1))
    block(torch.randn(16, 5, 12))
    assert calls == [1]


def test_without_a_compiler_it_warns_and_gives_the_same(monkeypatch):
    block, state = block_of(12, 2), torch.randn(16, 5, 12)
    fast = block(state)
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setattr(encoder, "_compiled", encoder._compiled.__wrapped__)
    with pytest.warns(fast_paths.SlowPathWarning, match="C compiler"):
        torch.testing.assert_close(block(state), fast, atol=1e-4, rtol=0)
