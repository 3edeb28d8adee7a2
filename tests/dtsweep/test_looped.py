"""Sweeps of looped transformers, and problems whose inputs or targets are not the usual ones."""

import numpy as np
import pytest

from tests.weights import assert_resumes

TOKENS = """
base: {problem: %s, train_data: 3, train_examples: 20, batch_size: 10, width: 8, heads: 2,
       max_iters: 2, epochs: 3, scheduler: constant, %s}
"""
TESTS = """
evaluate: [{data: 5, examples: 6, iterations: 3},
           {data: 5, examples: 6, iterations: 3, rule: settled}]
probes: [{kind: alignment, iterations: 2, examples: 3}, {kind: perturb, iterations: 4, examples: 3}]
"""
OWN = """
import numpy as np
from torch import nn
from dtcore.networks import Network
from dtcore.problems import GeneratedProblem

class Shift(GeneratedProblem):
    vocabulary, classes = 200, 400

    def generate(self, size, count, stream):
        return (stream.random_raw((count, size)) % 200).astype(np.uint8)

    def encode(self, rows):
        return rows, rows.astype(int) + 200

class Any(Shift):
    vocabulary, classes = 2, 2

    def encode(self, rows):
        return (rows < 40).astype(int), (rows < 40).any(axis=1).astype(int)

class Degrees(GeneratedProblem):
    tolerance = 0.5

    def generate(self, size, count, stream):
        return (stream.random_raw((count, size, size)) % 2).astype(np.uint8)

    def encode(self, rows):
        return rows[:, None].astype(np.float32), rows.sum(axis=2, dtype=np.float32)

class Sums(Network):
    def __init__(self, settings):
        super().__init__()
        self.scale = nn.Linear(1, 1)

    def start(self, inputs):
        return inputs[:, 0].sum(dim=2), inputs

    def step(self, state, context, done):
        return self.scale(context[:, 0].sum(dim=2, keepdim=True))[:, :, 0]

    def read(self, state):
        return state
"""
LEARNS = "train_examples: 600, batch_size: 10, epochs: 6, lr: 0.01, width: 16, max_iters: 2"


@pytest.fixture
def own(project):
    (project.root / "own.py").write_text(OWN)
    return project


@pytest.mark.parametrize(
    ("problem", "more"),
    [
        ("group_products", "group: a5, window: 1, recompute: true"),
        ("token_addition", "halting: act, halting_reads: least, unshared_steps: true"),
        ("token_copy", "halting: ponder, positions: learned, coda: 1"),
        ("token_parity", "method: unrolled, depth: poisson, state_noise: 1, gradient_steps: 1"),
        ("token_copy", "model: dt, method: unrolled, depth: size, head_start: 1, train_mix: 2"),
        ("token_copy", "model: dt_l, halting: act, sampled_halting: true"),
        ("mazes", "model: transformer, window: 2, prelude: 1, halting: act, lr_milestones: []"),
        ("own:Any", "model: transformer, halting: ponder"),
        ("own:Any", "model: dt, halting: act, halting_reads: least"),
        ("own:Shift", "model: dt, method: unrolled, supervise: all"),
        ("own:Degrees", "model: own:Sums"),
    ],
)
def test_it_trains_resumes_and_is_tested_and_probed(own, problem, more):
    assert_resumes(own, own.write(TOKENS % (problem, more) + TESTS))
    assert own.table("summary").seeds.tolist() == [1, 1]
    assert own.table("probes").probe.nunique() == 2
    assert own.cli("plan", "spec.yaml", "--set=seeds=2").status == 0


@pytest.mark.parametrize(
    "base",
    [
        "problem: own:Any, model: transformer, positions: none",
        "problem: own:Any, model: dt",
        "problem: own:Degrees, model: own:Sums, weight_decay: 0",
    ],
)
def test_one_label_and_real_numbers_are_learnt(own, base):
    own.run(
        own.write(
            f"base: {{{base}, train_data: 4, {LEARNS}}}\n"
            f"evaluate: {{data: 5, examples: 100, iterations: 2}}"
        )
    )
    assert own.table("summary")["mean"][0] > 0.8


def test_a_net_that_has_one_depth_for_each_size_is_tested_at_that_alone(project):
    arms = "arms: {size: {depth: size}, early: {depth: size, head_start: 1}, fixed: {}}"
    spec = project.write(TOKENS % ("token_copy", "method: unrolled") + f"{arms}\nevaluate: [9]")
    tests = [cell.evaluations[0] for cell in project.plan(spec).sweep.cells]
    assert [(each.iterations, each.most) for each in tests] == [(9, None), (9, 144), (6, 96)]
    project.run(spec, "--only=size")
    assert project.table("summary").iloc[0][["iterations", "cut_short"]].tolist() == [9, 0]


@pytest.mark.parametrize(
    ("problem", "more", "message"),
    [
        ("token_copy", "method: unrolled, halting: act", "base.halting is act, but unrolled does"),
        ("token_copy", "group: a5", "is for group_products"),
        ("mazes", "model: transformer, width: 12", "use a multiple of 8"),
        (
            "own:Degrees",
            "model: dt",
            "cannot take inputs of the shape (1, 3, 3) and targets of (3,)",
        ),
    ],
)
def test_what_cannot_run_is_refused(own, problem, more, message):
    sets = [f"--set={each.replace(': ', '=')}" for each in more.split(", ") if "width" in each]
    ran = own.cli("plan", own.write(TOKENS % (problem, more.removesuffix(", width: 12"))), *sets)
    assert (ran.status, message in ran.err) == (2, True), ran.err


def arrays_of(kind, size, seed):
    tokens = np.random.default_rng(seed).integers(0, 9, (600, size))
    edges = (np.random.default_rng(seed).random((600, 1, size, size)) < 0.5).astype(np.float32)
    return {
        "tokens": {"inputs": tokens, "targets": 8 - tokens},
        "label": {"inputs": tokens, "targets": (tokens == 0).any(axis=1)},
        "real": {"inputs": tokens, "targets": tokens / 4, "scored": np.arange(size) > 0 * tokens},
        "graph": {"inputs": edges, "targets": edges[:, 0].sum(axis=2)},
    }[kind]


@pytest.mark.parametrize(
    ("kind", "flags", "base"),
    [
        ("tokens", [], "model: dt"),
        ("label", [], "model: transformer, positions: none"),
        ("real", ["--tolerance=0.12"], "model: transformer, scheduler: cosine"),
        ("graph", ["--tolerance=0.5"], "model: own:Sums, weight_decay: 0"),
    ],
)
def test_arrays_take_every_form(own, kind, flags, base):
    (own.root / "files").mkdir()
    for part, size, seed in (("train-5", 5, 0), ("test-6", 6, 1)):
        np.savez(own.root / "files" / part, **arrays_of(kind, size, seed))
    imported = own.cli("data", "import", "files", "--name=mine", *flags)
    assert imported.status == 0, imported.err
    spec = own.write(f"base: {{problem: arrays, data_source: mine, {base}, {LEARNS}}}")
    ran = own.run(spec, "--set=evaluate={iterations: 2}")
    assert ran.status == 0, ran.out + ran.err
    assert own.table("summary")["mean"][0] > 0.8
