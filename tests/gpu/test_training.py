"""What only a GPU does, against the CPU."""

import os
from unittest import mock

import numpy as np
import pytest
import torch

from dtcore.build import build_network
from dtcore.checkpoint import Checkpoint
from dtcore.config.evaluation import ProbeOptions
from dtcore.data import generate, splits_for
from dtcore.devices import cuda, fast_paths, precision
from dtcore.devices.algorithms import gpu_algorithms
from dtcore.devices.fast_paths import SlowPathWarning
from dtcore.devices.precision import arithmetic_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.evaluate.noise import normal_noise
from dtcore.evaluate.probes import probe
from dtcore.kernels import resident_data
from dtcore.methods.base import Batch
from dtcore.methods.progressive import Progressive, Unroll
from dtcore.problems import settings_for
from dtcore.train import batches, train
from dtcore.train.execution import Execution
from dtcore.train.loop import train_epochs
from dtcore.train.update import Update
from tests.dtcore.batches import batch_with

pytestmark = pytest.mark.filterwarnings("error::dtcore.devices.fast_paths.SlowPathWarning")
CPU, GPU = torch.device("cpu"), torch.device("cuda")
SUMS = settings_for(
    "prefix_sums",
    **{"train_data": 6, "train_examples": 1000, "width": 16, "max_iters": 3, "init_gain": 1.5},
    **{"alpha": 0.5, "batch_size": 20, "epochs": 10, "warmup_epochs": 2, "lr": 5e-3},
)
SHORT = SUMS.changed(train_examples=200, epochs=2, lr=1e-3)


@pytest.fixture
def exact():
    """By default cuDNN rounds the operands of float32 to TF32."""
    with fast_paths.without("tf32"):
        yield


@pytest.mark.parametrize(
    "changes",
    [
        {"optimizer": "adam"},
        {"optimizer": "adamw", "alpha": 1.0, "lr_throttle": True},
        {"optimizer": "radam", "alpha": 0.0, "group_norm": True},
        {"optimizer": "sgd", "alpha": 1.0, "model": "feedforward"},
        {"optimizer": "muon", "problem": "mazes", "train_data": 3, "patch_size": 2},
    ],
    ids=str,
)
def test_updates_are_the_cpus(changes, exact):
    settings, moves = SUMS.changed(**changes), []
    examples = generate(settings.problem, settings.train_data, 20 * 20)
    unrolls = [Unroll(2, 1), Unroll(0, 2), Unroll(1, 1), Unroll(1, 2)] * 5
    for device in (CPU, GPU):
        network = build_network(settings).to(device)
        update = Update(network, settings)
        for done, (batch, unroll) in enumerate(zip(examples.batches(20), unrolls, strict=True)):
            update.rates.set(1e-4 * done)
            with gpu_algorithms(device, strict=True):
                update(batch_with(*tensors(batch, device), unroll))
        pairs = zip(network.parameters(), build_network(settings).parameters(), strict=True)
        moves.append([after.cpu() - before for after, before in pairs])
    for expected, ours in zip(*moves, strict=True):
        assert (ours - expected).norm() <= 0.05 * expected.norm()


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"fresh_examples": True},
        {"model": "dt_l"},
        {"model": "transformer", "window": 1},
        {"method": "unrolled", "carry": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("micro_batch", [None, 7])
def test_an_update_does_not_wait_for_the_gpu(changes, micro_batch):
    settings = SHORT.changed(precision="auto", **changes)
    execution = Execution(micro_batch=micro_batch)
    update = Update(build_network(settings).to(GPU), settings, execution=execution)
    feed, stream = batches.Batches(settings, splits_for(settings).train, GPU), np.random.PCG64(0)
    with gpu_algorithms(GPU, strict=True):
        update(Batch(*next(feed.epoch(stream)), stream))
        torch.cuda.set_sync_debug_mode("error")
        try:
            measured = [update(Batch(*batch, stream))["loss"] for batch in feed.epoch(stream)]
        finally:
            torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(measured).isfinite().all()


def test_a_nan_in_the_state_stays_one():
    network = build_network(SUMS).to(GPU)
    state, context = network.start(torch.zeros(2, 1, 6).to(GPU))
    assert network.read(network.step(state * torch.nan, context, 0)).isnan().all()


@pytest.mark.parametrize("share", [1 / 8, 0])
def test_batches_are_the_cpus_whether_or_not_the_data_fits(share, monkeypatch):
    monkeypatch.setattr(resident_data, "RESIDENT_SHARE", share)
    monkeypatch.setattr(resident_data, "ENCODED_AT_ONCE", 300)
    feeds = [batches.Batches(SUMS, splits_for(SUMS).train, device) for device in (CPU, GPU)]
    assert (feeds[1].resident is not None) == (share > 0)
    for expected, ours in zip(*(feed.epoch(np.random.PCG64(0)) for feed in feeds), strict=True):
        assert all(torch.equal(a, b.cpu()) for a, b in zip(expected, ours, strict=True))


@pytest.mark.parametrize("optimizer", ["adam", "radam", "muon"])
def test_a_gpu_without_bfloat16_learns_in_float16(optimizer):
    settings = SUMS.changed(precision="auto", optimizer=optimizer, epochs=3, train_data=2)
    with mock.patch.object(precision, "has_bfloat16", return_value=False):
        assert arithmetic_for(settings, GPU) == "float16"
        run = train(settings, device=GPU)
    assert run.train_accuracy > 0.9
    assert all(epoch.grad_norm for epoch in run.history)


@pytest.mark.parametrize("optimizer", ["adam", "radam", "sgd", "muon"])
@pytest.mark.parametrize("ends", [(CPU, GPU), (GPU, CPU)], ids=str)
def test_a_run_resumes_on_another_device(ends, optimizer, exact, tmp_path):
    settings, path = SHORT.changed(optimizer=optimizer), tmp_path / "run.pt"
    next(train_epochs(settings, splits_for(settings), ends[0])).save(path)
    first = Checkpoint.load(path).last
    resumed, whole = train(settings, device=ends[1], path=path).last, train(settings).last
    for name in whole:
        assert (resumed[name] - whole[name]).norm() <= 0.1 * (whole[name] - first[name]).norm()


@pytest.mark.parametrize(
    ("problem", "changes"),
    [
        ("prefix_sums", {"model": "dt_l"}),
        ("prefix_sums", {"recompute": True}),
        ("prefix_sums", {"width": 12}),
        ("mazes", {"halting": "act", "alpha": 0.5}),
        ("parity", {"halting": "act"}),
        ("sort", {}),
    ],
    ids=str,
)
def test_every_kind_of_net_has_the_cpus_losses_in_mixed_precision(problem, changes):
    small = {"train_data": 5, "train_examples": 50, "batch_size": 10, "width": 16, "max_iters": 4}
    settings = settings_for(problem, epochs=2, **small | changes)
    runs = train(settings), train(settings.changed(precision="auto"), device=GPU)
    expected, ours = ([epoch.loss for epoch in run.history] for run in runs)
    assert ours == pytest.approx(expected, rel=0.03)


@pytest.fixture(scope="module")
def run():
    return train(SUMS.changed(epochs=6))


@pytest.mark.parametrize("kind", ["alignment", "bit_flip", "perturb", "convergence"])
def test_curves_and_probes_are_the_cpus(run, kind):
    examples = generate("prefix_sums", 6, 100)
    networks = run.network(), run.network().to(GPU)
    expected, ours = (evaluate(network, SUMS, examples, 6).accuracy for network in networks)
    assert ours == pytest.approx(expected, abs=0.011)
    options = ProbeOptions(kind=kind, iterations=8, mode="noise", after=3, scale=0.1)
    on_cpu, on_gpu = (probe(network, SUMS, examples, options).metrics for network in networks)
    for name in on_cpu:
        expected, ours = np.array(on_cpu[name], dtype=float), np.array(on_gpu[name], dtype=float)
        assert ours == pytest.approx(expected, rel=0.03, abs=0.02, nan_ok=True)


@pytest.mark.skipif("PRETEND_GPUS" in os.environ, reason="needs a real GPU's memory")
def test_runs_in_one_process_strand_no_memory():
    reserved = []
    for seed in range(4):
        train(SHORT.changed(seed=seed), device=GPU)
        cuda.free_memory(GPU)
        reserved.append(torch.cuda.memory_reserved())
    assert reserved[3] <= reserved[1]


def test_a_small_net_learns_short_sums_in_mixed_precision():
    run = train(SUMS.changed(precision="auto", train_data=3, epochs=4), device=GPU)
    assert run.train_accuracy > 0.95


def flags():
    """Reading torch's old flags for TF32 raises an error if they disagree with the new ones."""
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    with cudnn.flags(enabled=True):
        pass
    return {
        "tf32": (cudnn.allow_tf32, matmul.allow_tf32),
        "repeats": torch.are_deterministic_algorithms_enabled() and not cudnn.benchmark,
        "fused attention": torch.backends.cuda.mem_efficient_sdp_enabled(),
    }


def test_a_test_does_not_round_to_tf32_and_leaves_torch_as_it_was():
    network, seen, before = build_network(SUMS).to(GPU), [], flags()
    network.head.register_forward_hook(lambda *_: seen.append(flags()))
    evaluate(network, SUMS, generate("prefix_sums", 6, 2), 1)
    assert seen[0] == {"tf32": (False, False), "repeats": True, "fused attention": True}
    assert flags() == before


@pytest.mark.parametrize("repeatable", [True, False])
def test_training_has_tf32_in_all_products_and_fused_attention(repeatable, monkeypatch):
    seen, before, tf32 = [], flags(), torch.cuda.is_tf32_supported()
    monkeypatch.setattr(Progressive, "begin_epoch", lambda *_: seen.append(flags()))
    execution = Execution(repeatable=repeatable)
    next(train_epochs(SHORT, splits_for(SHORT), GPU, execution=execution))
    assert seen == [{"tf32": (tf32, tf32), "repeats": repeatable, "fused attention": True}]
    assert flags() == before


def test_restarts_have_the_cpus_noise_and_do_not_wait_for_it():
    keys, shape = [(1, 0, 7), (2, 0, 7)], torch.Size([3, 50])
    torch.cuda.set_sync_debug_mode("error")
    try:
        noise = normal_noise(keys, shape, GPU)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(noise.cpu(), normal_noise(keys, shape, CPU), atol=1e-4, rtol=0)


@pytest.mark.skipif("PRETEND_GPUS" in os.environ, reason="needs a real GPU's memory")
def test_a_batch_that_does_not_fit_is_trained_in_parts():
    large = {"train_data": 512, "width": 256, "max_iters": 20, "batch_size": 256, "alpha": 0.0}
    settings = SHORT.changed(train_examples=320, epochs=1, **large)  # Its states take 13 GB.
    cuda.free_memory(GPU)
    torch.cuda.set_per_process_memory_fraction(4e9 / torch.cuda.mem_get_info()[1])
    try:
        with fast_paths.without("compile"), pytest.warns(SlowPathWarning, match="micro_batch"):
            assert not train(settings, device=GPU).diverged
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.mark.skipif("PRETEND_GPUS" in os.environ, reason="needs a real GPU's compiler")
@pytest.mark.parametrize("model", ["dt", "transformer"])
def test_a_compiled_run_has_the_plain_losses_and_repeats(model, exact):
    settings = SHORT.changed(model=model)
    plain, once, again = (
        [*train_epochs(settings, splits_for(settings), GPU, execution=Execution(compile=choice))][
            -1
        ]
        for choice in (False, True, True)
    )
    assert once.history[-1].loss == pytest.approx(plain.history[-1].loss, rel=1e-3)
    assert once.weights_id == again.weights_id
