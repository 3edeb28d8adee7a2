"""Replayed updates. A fake clock says what they cost."""

import warnings

import numpy as np
import pytest
import torch

from dtcore.build import build_network
from dtcore.data import generate
from dtcore.devices.algorithms import gpu_algorithms
from dtcore.devices.transfer import tensors
from dtcore.kernels import graphs
from dtcore.kernels.replay import replayed
from dtcore.methods.base import Batch
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.problems import settings_for
from dtcore.train.update import Update

GPU = torch.device("cuda")


@pytest.fixture(autouse=True)
def seconds(monkeypatch):
    """Set the seconds that a replay takes. All other work takes 1."""

    def timed(self, work):
        work()
        return durations["replay"] if work.__name__ == "replay" else 1

    durations = {"replay": 0.2}
    monkeypatch.setattr(graphs.Recorder, "timed", timed)
    return durations


def both_ways(count=10**6, **changes):
    """Train plainly and by replay, to the same bits. Returns the graphs and the warnings."""
    settings = settings_for("prefix_sums", **{"width": 4, "max_iters": 3, "init_gain": 2} | changes)
    examples = generate(settings.problem, 6, 4 * 30)
    plain, other = (Update(build_network(settings).to(GPU), settings) for _ in range(2))
    replay, measured = replayed(other, count), []
    with (
        warnings.catch_warnings(record=True, action="always") as said,
        gpu_algorithms(GPU, strict=True),
    ):
        for owner, update in ((plain, plain), (other, replay)):
            owner.rates.set(0.01)
            stream = np.random.PCG64(0)
            columns = [update(Batch(*tensors(b, GPU), stream)) for b in examples.batches(4)]
            measured.append(
                [*columns, owner.ema.averages if owner.ema else owner.network.state_dict()]
            )
    assert all(torch.equal(a[name], b[name]) for a, b in zip(*measured, strict=True) for name in a)
    return replay.graphs, [str(warning.message) for warning in said]


@pytest.mark.parametrize(
    "changes",
    [
        {"alpha": 0.0, "optimizer": "radam"},
        {"alpha": 0.5, "optimizer": "sgd", "group_norm": True},
        {"alpha": 1.0, "optimizer": "muon", "ema": 0.9},
        {"alpha": 0.5, "optimizer": "adamw", "precision": "bfloat16"},
        {"alpha": 1.0, "optimizer": "adam", "model": "feedforward"},
    ],
    ids=str,
)
def test_replayed_updates_are_the_plain_ones(changes):
    recorded, said = both_ways(**changes)
    assert (said, recorded.given_up) == ([], False)
    assert recorded.replays.total() > 15


def test_a_replay_that_is_no_faster_is_dropped_without_a_word(seconds):
    seconds["replay"] = 0.9
    recorded, said = both_ways(alpha=0.5)
    assert (said, recorded.given_up, len(recorded.savings)) == ([], True, 3)


def test_one_slow_reading_on_a_shared_gpu_does_not_end_the_replays(monkeypatch):
    readings = iter([0.2, 0.2, 5])

    def timed(self, work):
        work()
        return next(readings, 0.2) if work.__name__ == "replay" else 1

    monkeypatch.setattr(graphs.Recorder, "timed", timed)
    recorded, _ = both_ways(alpha=0)
    assert (recorded.given_up, min(recorded.savings)) == (False, -4)


def test_nothing_is_recorded_that_will_not_be_used_enough():
    assert both_ways(count=30, alpha=0.5, max_iters=10)[0].replays.total() == 0
    assert both_ways(count=30, alpha=0)[0].replays.total() == 28


def out_of_memory(state):
    if torch.cuda.is_current_stream_capturing():
        raise torch.OutOfMemoryError("CUDA out of memory")
    return state


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda state: state * 0.5 if state.sum() > 0 else state, "captur"),
        (lambda state: state * (1 + 1e-4 * torch.cuda.is_current_stream_capturing()), "differs"),
        (out_of_memory, "out of memory"),
    ],
    ids=["waits", "differs", "too large"],
)
def test_what_cannot_be_replayed_is_found_out_at_once(monkeypatch, change, cause):
    usual = DeepThinking.step
    monkeypatch.setattr(DeepThinking, "step", lambda *given: change(usual(*given)))
    recorded, (warning,) = both_ways(alpha=0.5, optimizer="sgd")
    assert cause in warning
    assert max(recorded.replays.values()) == 1


def test_a_subclass_must_promise_anew_that_it_can_be_replayed():
    class Changed(DeepThinking):
        pass

    class Promising(Changed):
        replayable = True

    assert [kind.replayable for kind in (DeepThinking, Changed, Promising)] == [True, False, True]
