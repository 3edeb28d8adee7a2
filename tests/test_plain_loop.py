"""The plain loop of the benchmarks does the same work as dtsweep with all its fast paths."""

import sys
from pathlib import Path

import pytest

from benchmarks.everything import made_up, own_net
from benchmarks.plain.evaluation import position_accuracies, probed
from benchmarks.plain.nets import plain_net
from benchmarks.plain.training import CPU, plain_epochs
from dtcore.build import build_network
from dtcore.config.evaluation import EvaluationOptions, ProbeOptions
from dtcore.data import generate, splits_for
from dtcore.devices.transfer import tensors
from dtcore.evaluate import evaluate
from dtcore.evaluate.probes import probe
from dtcore.problems import settings_for
from dtcore.train import train

BASE = {"optimizer": "adam", "lr": 3e-3, "scheduler": "constant", "lr_milestones": ()}
BASE |= {"warmup_epochs": 0, "warmup_updates": 0, "epochs": 1, "lr_throttle": False}
BASE |= {"width": 16, "max_iters": 3, "train_data": 5, "batch_size": 12, "train_examples": 60}
HALTS = {"halting_bias": -1.0}
CASES = {
    "ACT": ("prefix_sums", HALTS | {"halting": "act"}),
    "ACT on sequences": ("addition", HALTS | {"halting": "act"}),
    "PonderNet": ("parity", HALTS | {"halting": "ponder", "model": "gru"}),
    "RNN": ("logic", {"model": "rnn"}),
    "GRU": ("sort", {"model": "gru"}),
    "wide GRU": ("sort", {"model": "gru", "width": 256, "batch_size": 20}),
    "LSTM": ("logic", {}),
    "dt_l": ("mazes", {"model": "dt_l", "alpha": 0.5, "width": 48, "batch_size": 16}),
    "group_norm": ("prefix_sums", {"group_norm": True}),
    "carry": ("prefix_sums", {"method": "unrolled", "carry": True, "segments": 2}),
    "peers": ("sudoku", {"train_data": 64}),
    "transformer": ("group_products", {"width": 96}),
    "TRM": ("group_products", {"model": "trm", "cycles": 2, "width": 48}),
    "own net": ("mazes", {"model": "own_net:ConvGRU", "alpha": 0.5}),
}


@pytest.mark.parametrize("case", CASES)
def test_training_and_a_test_agree(case, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(Path(own_net.__file__).parent)])
    problem, changes = CASES[case]
    settings = settings_for(problem, **BASE | changes)
    splits = splits_for(settings, made_up.sudoku_rows(100) if problem == "sudoku" else None)
    run = train(settings, splits)
    _, loss = next(plain_epochs(plain_net(build_network(settings), settings), splits))
    assert run.history[0].loss == pytest.approx(loss, rel=1e-4)

    network, examples = run.network("last"), splits.validation[:12]
    ours = evaluate(network, settings, examples, 4).position_accuracy
    net = plain_net(network, settings).eval()
    plain = position_accuracies(net, *tensors(examples, CPU), 4, EvaluationOptions())
    first = 1 if case == "peers" else 0  # Its digits tie at first, and rounding picks among them.
    assert ours[first : len(plain)] == pytest.approx(plain[first:], abs=2e-3)


@pytest.mark.parametrize("kind", ["alignment", "convergence"])
def test_a_probe_agrees(kind):
    settings = settings_for("prefix_sums", width=8, init_gain=2)
    network, examples = build_network(settings), generate("prefix_sums", 9, 7)
    options = ProbeOptions(kind=kind, iterations=3)
    (ours,) = probe(network, settings, examples, options).metrics.values()
    plain = probed(plain_net(network, settings), *tensors(examples, CPU), options)
    assert ours == pytest.approx(plain, rel=1e-4)
