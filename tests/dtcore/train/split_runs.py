"""Runs of every method, for the tests of micro-batches and of workers."""

from dataclasses import replace

import pytest
import torch

from dtcore.data import mixed_selections, splits_for
from dtcore.problems import settings_for
from dtcore.train.loop import train_epochs
from dtcore.train.workers import ALONE

SMALL = {"train_data": 5, "train_examples": 50, "batch_size": 10, "width": 8, "max_iters": 4}
SMALL |= {"epochs": 2, "optimizer": "sgd", "lr": 0.03, "warmup_epochs": 0, "init_gain": 1.5}
CARRY = {"method": "unrolled", "carry": True, "segments": 3}
TRM = CARRY | {"model": "trm", "heads": 2, "cycles": 1, "init_gain": 1.0}
CASES = {
    "trm": ("grid_mazes", TRM | {"halt_head": True, "stablemax": True}),
    "progressive": ("prefix_sums", {"alpha": 0.5, "clip": 0.1, "ema": 0.5}),
    "masked": ("mazes", {"alpha": 0.5, "fresh_examples": True}),
    "act with a target": ("mazes", {"halting": "act", "ponder_target": 2.0, "alpha": 0.3}),
    "sampled act": ("prefix_sums", {"halting": "act", "sampled_halting": True}),
    "act on sequences": ("logic", {"halting": "act", "ponder_target": 2.0}),
    "ponder": ("mazes", {"halting": "ponder", "max_iters": 12, "halting_bias": 0.5}),
    "ponder on sequences": ("sort", {"halting": "ponder", "max_iters": 12, "init_gain": 3.0}),
    "token by token": ("addition", {"train_data": 2}),
    "noise": ("prefix_sums", {"method": "unrolled", "state_noise": 0.5, "depth": "uniform"}),
    "carry": ("mazes", CARRY | {"state_noise": 0.1, "train_mix": (7,)}),
    "carry with a closure": (
        "prefix_sums",
        CARRY | {"optimizer": "tests.dtcore.train.twice:Twice"},
    ),
    "transformer": ("token_copy", {"model": "transformer", "heads": 1, "recompute": True}),
    "ghost batches": ("prefix_sums", {"model": "dt_l", "ghost_batch_size": 3}),
}


def settings_of(case):
    problem, changes = CASES[case]
    return settings_for(problem, **SMALL | changes)


def checkpoints_of(case, execution, workers=ALONE, resume=None):
    settings = settings_of(case)
    mixed = [selection.examples() for selection in mixed_selections(settings)]
    options = {"mixed": mixed, "execution": execution, "workers": workers}
    return [*train_epochs(settings, splits_for(settings), "cpu", resume, **options)]


def every_case(execution, workers):
    """Yield each case's last checkpoint, and that of the same run resumed after an epoch."""
    torch.set_num_threads(1)
    for case in CASES:
        whole = checkpoints_of(case, execution, workers)
        resumed = [whole[0], *checkpoints_of(case, execution, workers, whole[0])]
        yield case, (whole[-1], resumed[-1])


def assert_same_but_for_rounding(ours, expected):
    assert not expected.diverged
    torch.testing.assert_close(ours.last, expected.last, atol=2e-5, rtol=1e-4)
    for epoch, expected_epoch in zip(ours.history, expected.history, strict=True):
        timeless = replace(expected_epoch, seconds=epoch.seconds)
        assert _numbers(epoch) == pytest.approx(_numbers(timeless), rel=1e-4)
    assert ours.train_accuracy == expected.train_accuracy


def _numbers(epoch):
    return {name: value for name, value in epoch.columns.items() if value is not None}
