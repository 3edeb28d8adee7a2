"""A batch in parts, or among workers, gives the update of the whole batch."""

import functools
import os
from unittest import mock

import pytest
import torch

from dtcore.data import splits_for
from dtcore.devices.fast_paths import SlowPathWarning
from dtcore.networks import DeepThinking
from dtcore.networks.lipschitz import Lipschitz
from dtcore.train import train
from dtcore.train.execution import Execution
from dtcore.train.fallbacks import BatchTooLargeError, with_fallbacks
from dtcore.train.loop import train_epochs
from dtsweep.launch.process_group import in_processes
from tests.dtcore.train.split_runs import (
    CASES,
    assert_same_but_for_rounding,
    checkpoints_of,
    every_case,
    settings_of,
)
from tests.manual import ROOT
from tests.weights import assert_same_bits

pytestmark = pytest.mark.xdist_group("splitting")
CPU = torch.device("cpu")


@functools.cache
def whole(case):
    return checkpoints_of(case, Execution())[-1]


@pytest.mark.parametrize("case", CASES)
def test_micro_batches_give_the_whole_batchs_updates(case):
    assert_same_but_for_rounding(checkpoints_of(case, Execution(micro_batch=3))[-1], whole(case))


@pytest.fixture(scope="module")
def by_two_workers():
    task = functools.partial(every_case, Execution(workers=2, micro_batch=3))
    with mock.patch.dict(os.environ, PYTHONPATH=str(ROOT)):
        return dict(in_processes(task, 2, CPU))


@pytest.mark.parametrize("case", CASES)
def test_two_workers_give_ones_updates_and_resume_to_the_bit(case, by_two_workers):
    uninterrupted, resumed = by_two_workers[case]
    assert_same_but_for_rounding(uninterrupted, whole(case))
    assert_same_bits(resumed, uninterrupted)


def test_parts_are_nearly_equal_and_cover_the_batch():
    settings, execution = settings_of("masked"), Execution(workers=3, micro_batch=3)
    parts = [[list(rows) for rows in execution.parts(settings, rank)] for rank in range(3)]
    assert parts == [[[0, 1, 2]], [[3, 4, 5]], [[6, 7], [8, 9]]]


def test_a_ghost_batch_has_its_own_statistics_and_moves_the_running_ones_by_its_share():
    settings = settings_of("ghost batches").changed(train_examples=13, epochs=1, ghost_batch_size=5)
    means, forward = [], torch.nn.BatchNorm2d.forward

    def noting(layer, image):
        if layer.training and layer.num_features == settings.width and image.requires_grad:
            means.append((layer, image.detach().mean(dim=(0, 2, 3)), len(image)))
        return forward(layer, image)

    with mock.patch.object(torch.nn.BatchNorm2d, "forward", noting):
        run = train(settings)
    first, second = (mean for layer, mean, _ in means if layer is means[0][0])
    assert {size for _, _, size in means} == {5}
    torch.testing.assert_close(run.last["projection.1.running_mean"], 0.1 * (first + second) / 2)


def with_memory_for(monkeypatch, network_class, examples):
    """Training on more examples at once than this runs out of memory."""
    start = network_class.start

    def limited(self, inputs):
        if self.training and len(inputs) > examples:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return start(self, inputs)

    monkeypatch.setattr(network_class, "start", limited)


def test_out_of_memory_a_run_goes_on_in_parts_and_resumes_with_them(monkeypatch):
    settings, expected = settings_of("progressive"), whole("progressive")
    splits = splits_for(settings)

    def epochs(resume, asked):
        def start(checkpoint, execution):
            return train_epochs(settings, splits, CPU, checkpoint, execution=execution)

        return [*with_fallbacks(start, settings, splits.train, CPU, asked, resume)]

    with monkeypatch.context() as patch:
        with_memory_for(patch, DeepThinking, 4)
        with pytest.warns(SlowPathWarning) as said:
            first, last = epochs(None, Execution())
    assert ["micro_batch: 3" in str(warning.message) for warning in said] == [True]
    assert_same_but_for_rounding(last.checkpoint, expected)
    (on_a_larger_gpu,) = epochs(first.checkpoint, Execution())
    assert on_a_larger_gpu.execution.micro_batch == 3
    assert_same_bits(on_a_larger_gpu.checkpoint, last.checkpoint)
    assert epochs(first.checkpoint, Execution(micro_batch=5))[0].execution.micro_batch == 5


def test_out_of_memory_a_net_with_batch_norm_is_not_split_unasked(monkeypatch):
    with_memory_for(monkeypatch, Lipschitz, 4)
    with pytest.raises(BatchTooLargeError, match=r"batch norm.*ghost_batch_size"):
        train(settings_of("ghost batches").changed(ghost_batch_size=None))


def test_a_single_example_that_does_not_fit_is_an_error(monkeypatch):
    with_memory_for(monkeypatch, DeepThinking, 0)
    with pytest.raises(BatchTooLargeError):
        train(settings_of("progressive"))
