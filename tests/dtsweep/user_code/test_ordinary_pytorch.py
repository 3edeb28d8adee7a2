"""Nets and optimizers as people write them, and code that ends or hangs."""

import pytest
import torch

from dtsweep.api import load_network
from dtsweep.user_code import stalls
from tests.weights import assert_resumes, assert_same_bits, checkpoint_of

PARTS = """
import random, sys, time
import numpy as np
import torch
from torch import nn
from dtcore.networks import Network

class Small(Network):
    def __init__(self, settings):
        super().__init__()
        self.first, self.last = nn.Conv1d(1, 4, 1), nn.Conv1d(4, 2, 1)
        self.turn = nn.Conv1d(4, 4, 3, padding=1)

    def start(self, inputs):
        return self.first(inputs), self.first(inputs)

    def step(self, state, context, done):
        return (self.turn(state) + context).tanh()

    def read(self, state):
        return self.last(state)

class Causal(Small):
    def __init__(self, settings):
        super().__init__(settings)
        self.register_buffer("ahead", torch.full((9, 9), -torch.inf).triu(1))
        self.register_buffer("least", torch.tensor(torch.inf))

    def step(self, state, context, done):
        scores = state.mT @ state + self.ahead[: state.shape[2], : state.shape[2]]
        return super().step(state @ scores.softmax(2).mT, context, done)

class Deferred(Small):
    def __init__(self, settings):
        super().__init__(settings)
        self.last = nn.Sequential(nn.LazyBatchNorm1d(), nn.LazyConv1d(2, 1))

class Jittery(Small):
    def step(self, state, context, done):
        return super().step(state + random.random() * np.random.rand(), context, done)

class Quits(Small):
    def step(self, state, context, done):
        if len(state) >= %d:
            sys.exit(0)
        return super().step(state, context, done)

class Slow(Small):
    def start(self, inputs):
        time.sleep(0.2 * (len(inputs) == 40))
        return super().start(inputs)

class Halves(torch.optim.SGD):
    def eval(self):
        self.scale(0.5)

    def train(self):
        self.scale(1)

    def scale(self, to):
        for group in self.param_groups:
            for weight in group["params"]:
                weight.data *= to / group.get("scale", 1)
            group["scale"] = to

    def step(self):
        assert self.param_groups[0]["scale"] == 1
        super().step()

class Counts(torch.optim.SGD):
    steps = 0

    def step(self):
        self.steps += 1
        self.param_groups[0]["lr"] = 0.1 / self.steps
        super().step()

class Three(torch.optim.Adam):
    def __init__(self, params, lr=1.0, betas=(0.9, 0.99, 0.5), weight_decay=0.0):
        super().__init__(params, lr=lr, betas=betas[:2])
        self.param_groups[0]["given"] = list(betas)
"""


@pytest.fixture
def parts(project):
    (project.root / "parts.py").write_text(PARTS % 3)
    return project


def trained(project, base, results="results"):
    ran = project.run(project.tiny(f"base: {{{base}}}"), "--results", results)
    assert ran.status == 0, ran.out + ran.err
    (run_id,) = project.table("runs", "spec", "--results", results).run_id
    return checkpoint_of(project, run_id, results)


@pytest.mark.parametrize(
    "base",
    [
        "model: parts:Causal",
        "model: parts:Causal, ema: 0.5",
        "model: parts:Deferred, init_gain: 2",
        "model: parts:Deferred, optimizer: parts:Halves",
        "optimizer: parts:Counts",
    ],
)
def test_it_trains_and_resumes(parts, base):
    assert_resumes(parts, parts.tiny(f"base: {{{base}}}"))
    assert parts.table("runs").state.tolist() == ["complete"]


def test_draws_from_the_global_generators_repeat(parts):
    assert_same_bits(*(trained(parts, "model: parts:Jittery", store) for store in "ab"))


def test_an_optimizer_with_two_modes_trains_in_one_and_is_tested_in_the_other(parts):
    plain = trained(parts, "optimizer: torch.optim:SGD")
    halved = trained(parts, "optimizer: parts:Halves")
    assert [epoch.loss for epoch in halved.history] == [epoch.loss for epoch in plain.history]
    tested = load_network(parts.table("runs").run_id[0], weights="last").state_dict()
    torch.testing.assert_close(dict(tested), {name: w / 2 for name, w in plain.last.items()})
    assert "own weights for tests" in parts.cli("plan", "spec.yaml", "--set=ema=0.5").err


def test_a_third_beta_keeps_its_default(parts):
    groups = trained(parts, "optimizer: parts:Three, beta1: 0.8").optimizer["param_groups"]
    assert groups[0]["given"] == [0.8, 0.99, 0.5]


@pytest.mark.parametrize(
    ("text", "status"),
    [("import sys\nsys.exit(0)", 2), (PARTS % 1, 2), (PARTS % 9, 1)],
    ids=["import", "plan", "run"],
)
def test_a_call_of_exit_is_a_fault(project, text, status):
    (project.root / "parts.py").write_text(text)
    ran = project.run(project.tiny("base: {model: parts:Quits}"))
    assert ran.status == status
    assert "SystemExit: 0 (" in ran.err + ran.out


def test_a_run_that_makes_no_progress_is_named(parts, monkeypatch):
    monkeypatch.setattr(stalls, "PATIENCE_SECONDS", 0.05)
    monkeypatch.setattr(stalls, "SLOW_STEP_FACTOR", 0)
    ran = parts.run(parts.tiny("base: {model: parts:Slow}"))
    assert (
        f"No progress for 0 s in baseline, seed 0 (run {parts.table('runs').run_id[0]})" in ran.err
    )


def test_a_patch_of_our_own_problem_is_refused_and_undone(parts):
    patch = "from dtcore.problems.prefix_sums import PrefixSums\nPrefixSums.generate = None\n"
    (parts.root / "patch.py").write_text(patch + PARTS % 3)
    ran = parts.run(parts.tiny("base: {model: patch:Small}"))
    assert (ran.status, "It replaces PrefixSums.generate" in ran.err) == (2, True)
    assert parts.run("tiny.yaml").status == 0


def test_a_long_test_of_a_built_in_net_is_no_stall(project, monkeypatch):
    monkeypatch.setattr(stalls, "PATIENCE_SECONDS", 0.02)
    monkeypatch.setattr(stalls, "SLOW_STEP_FACTOR", 0)
    ran = project.run(project.tiny("evaluate: {data: 9, iterations: 400, restarts: 4}"))
    assert (ran.status, "), testing on" in ran.err) == (0, False)
