"""Replayed updates, with a tape of operations in place of CUDA's graphs."""

import warnings

import numpy as np
import pytest
import torch

from dtcore.data import generate
from dtcore.devices import tensors
from dtcore.kernels import fast_paths, graphs
from dtcore.methods.base import Batch
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.optim.optimizers import set_rate
from dtcore.problems import settings_for
from dtcore.replay import Replay
from dtcore.run import build_network
from dtcore.update import Update
from tests.dtcore.kernels.tape import TapeRecorder, is_recording


@pytest.fixture(autouse=True)
def tape(monkeypatch):
    monkeypatch.setattr(graphs, "Recorder", TapeRecorder)
    with fast_paths.without("winograd"):  # A tape cannot see into C.
        yield


def both_ways(**changes):
    """Train plainly and by replay, which must agree. Returns the replay and its warnings."""
    settings = settings_for("prefix_sums", **{"width": 4, "max_iters": 4, "init_gain": 2} | changes)
    examples = generate(settings.problem, 6, 4 * 60)
    plain, replayed = (Update(build_network(settings), settings) for _ in range(2))
    replay, measured = Replay(replayed, replayed.method), []
    with warnings.catch_warnings(record=True, action="always") as said:
        for owner, update in ((plain, plain), (replayed, replay)):
            set_rate(owner.optimizer, 0.01)
            stream, cpu = np.random.PCG64(0), torch.device("cpu")
            measured.append([update(Batch(*tensors(b, cpu), stream)) for b in examples.batches(4)])
    torch.testing.assert_close(*measured, rtol=1e-3, atol=1e-5)
    weights = (each.network.state_dict() for each in (plain, replayed))
    torch.testing.assert_close(*weights, rtol=1e-3, atol=1e-4)
    return replay, [str(each.message) for each in said]


@pytest.mark.parametrize(
    "changes",
    [
        {"alpha": 0.0, "optimizer": "adam"},
        {"alpha": 0.5, "optimizer": "sgd", "group_norm": True},
        {"alpha": 1.0, "optimizer": "adamw"},
        {"alpha": 1.0, "optimizer": "adam", "model": "feedforward"},
    ],
    ids=str,
)
def test_replayed_updates_are_the_plain_ones(changes):
    replay, said = both_ways(**changes)
    assert said == []
    assert replay.graphs.recorder.replays > 45


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda state, done: state * 0.5 if state.sum() > 0 else state, "not permitted when"),
        (lambda state, done: state * (1 + is_recording()), "differs from the plain one"),
    ],
    ids=["waits", "differs"],
)
def test_a_net_that_cannot_be_replayed_is_found_out_at_once(monkeypatch, change, cause):
    def step(self, state, context, done):
        return change(usual(self, state, context, done), done)

    usual = DeepThinking.step
    monkeypatch.setattr(DeepThinking, "step", step)
    replay, (warning,) = both_ways(alpha=0.5, optimizer="sgd")
    assert cause in warning
    assert replay.graphs.recorder.replays <= 1


def test_a_subclass_must_promise_anew_that_it_can_be_replayed():
    class Changed(DeepThinking):
        pass

    class Promising(Changed):
        replayable = True

    assert [each.replayable for each in (DeepThinking, Changed, Promising)] == [True, False, True]
