"""The fused convolution's check of itself, with stand-ins for cuDNN's calls."""

import warnings

import pytest
import torch
from torch.nn import functional

from dtcore.kernels import cudnn, fast_paths
from dtcore.kernels.convolution import Conv


def right(image, weight, added, alpha, bias, stride, padding, dilation, groups):
    return (functional.conv2d(image, weight, bias, stride, padding) + alpha * added).relu()


def forgetful(image, weight, added, alpha, *others):
    return right(image, weight, added, 0, *others)


def without_engine(*operands):
    raise RuntimeError("GET was unable to find an engine to execute this computation")


@pytest.mark.parametrize(
    ("fused", "calls", "cause"),
    [(right, 3, None), (forgetful, 1, "differs from the plain"), (without_engine, 1, "an engine")],
)
def test_whatever_cudnn_does_the_values_and_gradients_are_right(monkeypatch, fused, calls, cause):
    called = []
    monkeypatch.setattr(cudnn, "faults", {})
    monkeypatch.setattr(cudnn, "has_cudnn", lambda image: True)
    monkeypatch.setattr(
        torch, "cudnn_convolution_add_relu", lambda *given: called.append(1) or fused(*given)
    )
    layer, image, results = Conv(2, 8, 8, relu=True), torch.randn(2, 8, 5, 5), []
    with warnings.catch_warnings(record=True, action="always") as said:
        for off in (("winograd",), ("winograd", "fused")):
            with fast_paths.without(*off):
                out = layer(layer(layer(image, image), image), image)
            results.append((out, torch.autograd.grad(out.square().sum(), layer.weight)))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4)
    assert len(called) == calls
    assert [cause in str(each.message) for each in said] == [True] * (3 if cause else 0)
