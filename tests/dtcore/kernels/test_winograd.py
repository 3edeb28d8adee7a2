"""Our convolution against torch's, in float64."""

import copy
import functools
import shutil
from unittest import mock

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.fast_paths import SlowPathWarning
from dtcore.evaluate import evaluate
from dtcore.kernels import encoder, winograd
from dtcore.kernels.c_compiler import library
from dtcore.kernels.chain import Link, run_chain
from dtcore.problems import settings_for

pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and winograd.LANES), reason="needs a C compiler and AVX2"
)


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def convolution(kernel):
    prepared = winograd.prepared(kernel)

    def convolve(image, added, relu):
        return run_chain([Link(prepared, None if added is None else "context", relu)], image, added)

    return convolve


def assert_close(ours, exact):
    assert ours.shape == exact.shape
    assert (ours - exact).norm() <= 1e-5 * exact.norm()


@given(
    batch=st.integers(1, 7),
    height=st.integers(0, 10),
    width=st.integers(1, 13),
    inputs=st.sampled_from([8, 9, 16, 24, 40, 144]),
    outputs=st.sampled_from([1, 2, 8, 12, 32, 56, 144]),
    adds=st.booleans(),
    lanes=st.sampled_from([8, winograd.LANES]),
)
def test_two_uses_of_a_kernel_give_torchs_values_and_gradients(
    batch, height, width, inputs, outputs, adds, lanes
):
    """A height of 0 stands for a string."""
    size, padding = (max(height, 1), width), (min(height, 1), 1)
    shapes = [(outputs, inputs, 3 if height else 1, 3), (2, batch, inputs, *size)]
    given = [normal(*shape).requires_grad_() for shape in (*shapes, (batch, outputs, *size))]
    kernel, images, added = exact = [leaf.detach().double().requires_grad_() for leaf in given]
    with mock.patch.object(winograd, "LANES", lanes):
        convolve = convolution(given[0])

    ours = torch.stack([convolve(image, given[2] if adds else None, False) for image in given[1]])
    expected = torch.stack([functional.conv2d(i, kernel, padding=padding) for i in images])
    if adds:
        expected = expected + added
    assert_close(ours, expected)
    for result in (ours, expected):
        (result * normal(*ours.shape)).sum().backward()
    for mine, theirs in list(zip(given, exact, strict=True))[: 2 + adds]:
        assert_close(mine.grad, theirs.grad)


def test_the_relu_keeps_a_nan_in_its_own_example():
    images, kernel = normal(3, 8, 6, 6), normal(8, 8, 3, 3)
    images[1, 0, 2, 2] = torch.nan
    out = convolution(kernel)(images, None, True)
    assert out[1, :, 2, 2].isnan().all()
    assert_close(out[::2], functional.conv2d(images[::2], kernel, padding=1).relu())


def test_a_result_depends_on_neither_its_batch_nor_the_threads(monkeypatch):
    monkeypatch.setattr(winograd, "NARROWEST_FOR_THREADS", 0)
    images, convolve = normal(9, 16, 10, 10), convolution(normal(16, 16, 3, 3))
    alone = torch.cat([convolve(image[None], None, True) for image in images])
    torch.set_num_threads(3)
    try:
        assert torch.equal(convolve(images, None, True), alone)
    finally:
        torch.set_num_threads(1)


@pytest.mark.parametrize("image", [normal(1, 4, 4, 4), normal(1, 8, 4, 4).double()])
def test_an_image_that_does_not_fit_never_reaches_the_c(image):
    with pytest.raises(ValueError, match="A convolution needs"):
        convolution(normal(8, 8, 3, 3))(image, None, False)


@pytest.mark.parametrize("compiler", ["false", "no-such-compiler"])
def test_without_a_compiler_a_net_gives_the_same_answers(compiler, monkeypatch):
    settings, mazes = settings_for("mazes", width=8, init_gain=2.0), generate("mazes", 5, 4)
    network = build_network(settings)
    fast = evaluate(network, settings, mazes, 3)
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(winograd, "compiled", winograd.compiled.__wrapped__)
    with pytest.warns(SlowPathWarning, match=compiler):
        slow = evaluate(copy.deepcopy(network), settings, mazes, 3)
    assert slow.position_accuracy == pytest.approx(fast.position_accuracy, abs=0.005)


@pytest.mark.skipif(not shutil.which("clang"), reason="needs clang, with OpenMP")
@pytest.mark.filterwarnings("error::dtcore.devices.fast_paths.SlowPathWarning")
@pytest.mark.parametrize("model", ["dt", "transformer"])
def test_clang_builds_kernels_that_give_the_same_gradient(model, monkeypatch):
    settings = settings_for("mazes", model=model, width=16, heads=2, window=1, init_gain=1.5)
    inputs = torch.from_numpy(generate("mazes", 3, 16).encode()[0])

    def gradient():
        network = build_network(settings)
        network.read(network.advance(*network.start(inputs), 0, 2)).square().mean().backward()
        return torch.cat([weight.grad.flatten() for weight in network.parameters()])

    expected = gradient()
    monkeypatch.setenv("CC", "clang")
    monkeypatch.setattr(winograd, "compiled", functools.cache(winograd.compiled.__wrapped__))
    monkeypatch.setattr(encoder, "_compiled", functools.cache(encoder._compiled.__wrapped__))
    assert (gradient() - expected).norm() < 1e-4 * expected.norm()
    for source in ("converged_tiles.c", "winograd.c"):
        assert not isinstance(library(source, LANES=8, DIMENSIONS=2, P=1, Q=2), str)


def test_a_temporary_folder_that_is_noexec_is_named(monkeypatch):
    refusal = OSError("/x/library.so: failed to map segment from shared object")
    monkeypatch.setenv("CC", "true")
    monkeypatch.setattr("ctypes.CDLL", mock.Mock(side_effect=refusal))
    assert "(failed to map segment from shared object). Set TMPDIR" in library("winograd.c")


def test_a_sweep_without_a_compiler_says_so_once_and_records_it(project, monkeypatch):
    monkeypatch.setenv("CC", "false")
    monkeypatch.setattr(winograd, "compiled", winograd.compiled.__wrapped__)
    ran = project.run(project.tiny("grid: {width: [8, 4]}\nseeds: 2"))
    said = "is used: false exited with 1"
    assert (ran.err.count(said), project.report().count(said)) == (1, 1)
    records = [project.store.run(run_id).record() for run_id in project.table("runs").run_id]
    assert [len(record.segments[0].warnings) for record in records] == [1, 1, 0, 0]
