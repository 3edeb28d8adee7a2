"""The counts behind `plan`'s time and memory, against real runs and worked examples."""

import math

import numpy as np
import pytest
import torch

from dtcore.build import attached_method, build_network
from dtcore.config.parts import BUILT_IN, part
from dtcore.data import Examples, generate
from dtcore.evaluate import flops
from dtcore.methods import Batch
from dtcore.problems import problem_of, settings_for
from dtsweep.plan.estimate import memory
from dtsweep.plan.estimate.calls import calls_in_update
from dtsweep.plan.estimate.cost import flops_per_position


def small_net(name, **changes):
    if name == "peers":
        return settings_for("sudoku", train_examples=5, **changes)
    problem = "parity" if part("model", name).reads_tokens else "mazes"
    return settings_for(problem, model=name, train_data=5, width=8, heads=2, max_iters=2, **changes)


@pytest.mark.parametrize("changes", [{}, {"patch_size": 2}, {"recall": False}], ids=str)
@pytest.mark.parametrize("name", BUILT_IN["model"])
def test_every_net_counts_on_the_meta_device_as_it_does_for_real(name, changes):
    settings = small_net(name, **changes)
    problem = problem_of(settings)
    rows = problem.two_rows(settings.train_data)
    inputs = torch.from_numpy(Examples.whole(problem, rows).encode()[0][:1])
    with flops.plain_kernels():
        _, *real = flops.of_a_batch(build_network(settings).eval(), inputs)
    positions = math.prod(problem.positions_in(inputs))
    assert [positions * count for count in flops_per_position(settings)] == pytest.approx(real)
    assert memory.training_bytes(settings) > memory.PROCESS_BYTES


@pytest.mark.parametrize(
    ("changes", "calls"),
    [
        ({"alpha": 0}, (0, 13, 1)),
        ({"alpha": 1}, (6, 4, 1)),  # n is even over 0 to 12, and k over 1 to 13 - n.
        ({"alpha": 0.5}, (0, 13 + 4, 2)),
        ({"method": "unrolled", "gradient_steps": 2, "supervise": "all"}, (11, 2, 2)),
        ({"halting": "act", "ponder_target": 5}, (0, 5, 5)),
        ({"halting": "act", "ponder_target": 5, "alpha": 0.5}, (6, 5 + 4, 5 + 1)),
    ],
)
def test_a_methods_calls_of_the_net_are_counted(changes, calls):
    assert calls_in_update(settings_for("prefix_sums", max_iters=13, **changes)) == calls


@pytest.mark.parametrize("changes", [{}, {"blocks": 6}, {"model": "transformer"}], ids=str)
def test_the_memory_of_a_trial_is_what_a_real_update_saves(changes, monkeypatch):
    monkeypatch.setattr(memory, "_fixed_bytes", lambda settings: 0)
    settings = settings_for("prefix_sums", width=8, batch_size=50, alpha=0, **changes)
    network, storages = build_network(settings), set()
    inputs, targets = map(torch.from_numpy, generate("prefix_sums", 32, 50).encode())

    def save(tensor):
        if tensor.shape[-2:] != (32, 32):  # Only the plain attention saves pairs of positions.
            storages.add(tensor.untyped_storage())
        return tensor

    with flops.plain_kernels(), torch.autograd.graph.saved_tensors_hooks(save, lambda t: t):
        attached_method(network).loss(network, Batch(inputs, targets.long(), np.random.PCG64(0)))
    saved = sum(storage.nbytes() for storage in storages)
    assert memory.training_bytes(settings) == pytest.approx(saved, rel=0.1)
    assert saved / 30 < memory.training_bytes(settings.changed(recompute=True)) < saved / 3


@pytest.mark.parametrize("halting", ["none", "act", "ponder"])
def test_a_large_net_is_never_run_for_real(project, monkeypatch, halting):
    memory._saved_per_position.cache_clear()
    devices, convolve = set(), torch.nn.functional.conv2d

    def noted(image, *arguments, **options):
        devices.add(image.device.type)
        return convolve(image, *arguments, **options)

    monkeypatch.setattr(torch.nn.functional, "conv2d", noted)
    spec = project.write(f"base: {{problem: mazes, width: 4096, halting: {halting}}}")
    (warning,) = project.plan(spec).warnings
    assert "makes a trial of about" in warning
    assert devices == {"meta"}


def test_a_net_with_batch_norm_is_counted_on_inputs_of_one_position(project):
    project.run(project.tiny("base: {model: dt_l}", "earlier"))
    assert project.json("plan", project.tiny("base: {model: dt_l, train_data: 1}"))["seconds"] > 0
