"""Whatever trains in a plain PyTorch loop trains the same here."""

import functools
import os
import sys
from unittest import mock

import pytest
import torch

from dtcore.build import build_network, load_parent_weights
from dtcore.checkpoint import Checkpoint
from dtcore.data import generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import flops
from dtcore.networks.state_dicts import tensors_in
from dtcore.optim.muon import orthogonalised
from dtcore.train.can_split import why_not_split
from dtcore.train.execution import Execution
from dtcore.train.update import Update
from dtsweep.launch.process_group import in_processes
from tests.dtcore.contract import nets, reported, training
from tests.dtcore.contract.collection import (
    CANNOT_BE_SPLIT,
    CASES,
    DRAWS_OTHER_NUMBERS_IN_PARTS,
    Case,
    by_workers,
)
from tests.dtcore.contract.plain_loop import CPU, logits_of
from tests.manual import ROOT

pytestmark = [pytest.mark.xdist_group("contract"), pytest.mark.filterwarnings("ignore")]
every_case = pytest.mark.parametrize("name", CASES)
EXAMPLES = generate("prefix_sums", 6, 4)


@functools.cache
def plain(name):
    network, average = CASES[name].plain()
    return network, average, [(n, t.clone()) for n, t in tensors_in(network.state_dict())]


@functools.cache
def ours(name):
    return CASES[name].ours()


def assert_plain_weights(checkpoint, name):
    expected, found = plain(name)[2], list(tensors_in(checkpoint.last))
    assert [key for key, _ in found] == [key for key, _ in expected]
    for (key, one), (_, other) in zip(found, expected, strict=True):
        torch.testing.assert_close(one, other, atol=2e-5, rtol=1e-4, msg=f"{key}: {{}}".format)


def stored(checkpoint):
    return Checkpoint.from_bytes(checkpoint.as_bytes(), "")


@every_case
def test_it_learns_the_plain_loops_weights(name):
    first, last = ours(name)
    assert first.weights_id != last.weights_id
    assert_plain_weights(last, name)


@every_case
def test_it_resumes_to_the_same_bits(name):
    first, last = ours(name)
    assert CASES[name].ours(stored(first))[-1].weights_id == last.weights_id


@every_case
def test_it_loads_again_with_the_plain_nets_outputs(name):
    inputs, networks = (
        tensors(EXAMPLES, CPU)[0],
        (stored(ours(name)[-1]).network("last"), plain(name)[0]),
    )
    with torch.no_grad():
        loaded, expected = (logits_of(network.eval(), inputs, 2) for network in networks)
    torch.testing.assert_close(loaded, expected, atol=1e-4, rtol=1e-3)


@every_case
def test_its_operations_are_counted(name):
    settings = CASES[name].settings()
    start, step, read = flops.of_an_example(settings, EXAMPLES)
    assert read > 0
    assert flops.of_training(settings) > 32 * (start + 2 * step + read)  # It has 32 examples.


@every_case
def test_ema_averages_every_parameter_and_resumes(name):
    first, last = CASES[name].ours(ema=0.5)
    expected = plain(name)[1]
    for key, weight in stored(last).network("last").named_parameters():
        if (name, key) == ("Renormalised", "embed.weight"):
            continue  # Validation shortens its rows, in the average too.
        torch.testing.assert_close(
            weight.data, expected[key].to(weight.dtype), atol=2e-5, rtol=1e-4
        )
    assert CASES[name].ours(stored(first), ema=0.5)[-1].weights_id == last.weights_id


@every_case
def test_recompute_changes_nothing(name):
    assert_plain_weights(CASES[name].ours(recompute=True)[-1], name)


@every_case
def test_micro_batches_change_nothing_or_are_refused_with_a_reason(name):
    settings, execution = CASES[name].settings(), Execution(micro_batch=3)
    reason = why_not_split(settings, execution, splits_for(settings).train)
    if name in CANNOT_BE_SPLIT:
        assert CANNOT_BE_SPLIT[name] in reason
        return
    assert reason == ""
    if name not in DRAWS_OTHER_NUMBERS_IN_PARTS:
        assert_plain_weights(CASES[name].ours(execution=execution)[-1], name)


def test_two_workers_change_nothing():
    task = functools.partial(by_workers, Execution(workers=2))
    with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join([str(ROOT), *sys.path])):
        trained = dict(in_processes(task, 2, CPU))
    assert trained.keys() == CASES.keys() - CANNOT_BE_SPLIT.keys()
    for name in trained.keys() - DRAWS_OTHER_NUMBERS_IN_PARTS:
        assert_plain_weights(trained[name], name)


def test_a_sparse_gradient_is_clipped_and_taken_by_a_built_in_optimizer():
    for optimizer in ("sgd", torch.optim.SGD):
        case = Case(nets.SparseEmbedding, optimizer, decays=False)
        settings = case.settings(clip=1e-3, lr=1.0, epochs=1, batch_size=16)
        (run,) = case.ours(clip=1e-3, lr=1.0, epochs=1, batch_size=16)
        moves = [(run.last[n] - w).flatten() for n, w in build_network(settings).named_parameters()]
        assert torch.cat(moves).norm().item() == pytest.approx(1e-3, rel=1e-3)


def test_muon_brings_a_complex_matrixs_singular_values_near_1():
    torch.manual_seed(0)
    values = torch.linalg.svdvals(orthogonalised(torch.randn(2, 12, 6, dtype=torch.cfloat)))
    assert 0.6 < values.min() <= values.max() < 1.3
    assert not Case(nets.Complex, "muon").ours()[-1].diverged


def test_lr_throttle_slows_the_recurrent_weights_in_whatever_group_they_are():
    settings = Case(optimizer=training.NoDecayOnBiases).settings(lr_throttle=True)
    update = Update(network := build_network(settings), settings)
    update.rates.set(0.5)
    groups = {
        weight: group for group in update.optimizer.param_groups for weight in group["params"]
    }
    found = {n: (groups[w]["lr"], groups[w]["weight_decay"]) for n, w in network.named_parameters()}
    assert [found[name] for name in ("mix.weight", "mix.bias", "head.weight", "head.bias")] == [
        *((0.25, 0.01), (0.25, 0), (0.5, 0.01), (0.5, 0))
    ]


def test_weights_load_whether_or_not_a_part_was_compiled():
    for parent, child in (("Compiled", "Small"), ("Small", "Compiled")):
        load_parent_weights(
            network := build_network(CASES[child].settings()), ours(parent)[-1].last
        )
        assert torch.equal(network.mix.weight, ours(parent)[-1].network("last").mix.weight)


def test_under_ema_a_spectral_norm_still_gives_1():
    """NCAR/miles-credit 394: an average of unit vectors is shorter, so the norm is underrated."""
    network = Case(nets.Parametrized, "adam").ours(ema=0.7, lr=0.1, epochs=3)[-1].network("last")
    vectors = network.mix.parametrizations.weight[0]
    assert [vectors._u.norm().item(), vectors._v.norm().item()] == pytest.approx([1, 1])


def test_under_ema_validation_sees_what_training_put_in_an_attribute():
    (with_average,), (without,) = (
        Case(reported.ScalingInADict, "adam").ours(
            ema=ema, epochs=1, train_data=1, train_examples=400
        )
        for ema in (0.1, None)
    )
    assert with_average.train_accuracy == without.train_accuracy == 1
