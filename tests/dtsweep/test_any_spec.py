"""A random spec is either refused by `plan`, or runs and reports."""

import itertools

import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dtsweep.analysis.table_names import TableName
from tests.project import TINY

VALUES = {
    "train_data": [1, 2, 3, 4, 5],
    "train_examples": [5, 12],
    "fresh_examples": [False, True],
    "input_bits": [None, 2, 6],
    "recall": [False, True],
    "width": [2, 3, 4, 8],
    "group_norm": [False, True],
    "patch_size": [1, 2, 3],
    "max_iters": [1, 2, 3],
    "alpha": [0, 0.5, 1],
    "label_smoothing": [0, 1],
    "halting": ["none", "act", "ponder"],
    "halting_reads": ["mean", "least"],
    "train_mix": [[], [1], [2, 5]],
    "curriculum": [False, True],
    "val_data": [None, 1, 5],
    "val_iterations": [None, 1, 4],
    "scattered": [False, True],
    "loops": [0, 1],
    "blocks": [1, 3],
    "ema": [None, 0.5],
    "tau_start": [None, 1],
    "ponder_target": [None, 1, 2],
    "epsilon": [0, 1],
    "sampled_halting": [False, True],
    "unshared_steps": [False, True],
    "optimizer": ["adamw", "radam", "sgd", "muon"],
    "lr": [1e-3, 1e20],
    "clip": [None, 1],
    "scheduler": ["step", "cosine"],
    "lr_throttle": [False, True],
    "warmup_epochs": [0, 3],
    "warmup_updates": [0, 2],
    "batch_size": [1, 2, 4],
    "epochs": [1, 2],
    "precision": ["auto", "bfloat16"],
    "recompute": [False, True],
}
FITTING = [
    *itertools.product(["prefix_sums", "mazes"], ["dt", "feedforward", "dt_l"]),
    *itertools.product(["parity", "logic", "addition", "sort"], ["rnn", "lstm", "gru"]),
]
SIZES = st.sampled_from([1, 3, 4, 6])
MEASURING = {"iterations": st.sampled_from([1, 2, 4]), "examples": st.sampled_from([1, 3])}
EVALUATION = st.fixed_dictionaries(
    MEASURING,
    optional={
        "data": SIZES | st.lists(SIZES, min_size=1, max_size=2, unique=True),
        "rule": st.sampled_from(["max_confidence", "settled"]),
        "checkpoint": st.just("last"),
    },
)
PROBE = st.fixed_dictionaries(
    MEASURING | {"kind": st.sampled_from(["alignment", "bit_flip", "perturb", "convergence"])}
)


@st.composite
def specs(draw):
    problem, model = draw(st.sampled_from(FITTING[:6] * 2 + FITTING))
    *fixed, varied = draw(
        st.lists(st.sampled_from(list(VALUES)), min_size=1, max_size=7, unique=True)
    )
    base = yaml.safe_load(TINY)["base"] | {"problem": problem, "model": model, "train_data": 3}
    base |= {"train_examples": 5, "batch_size": 2, "epochs": 2}
    base |= {name: draw(st.sampled_from(VALUES[name])) for name in fixed}
    spec = {"base": base, "evaluate": [draw(EVALUATION)], "seeds": draw(st.integers(1, 2))}
    spec["probes"] = draw(st.lists(PROBE, max_size=1))
    form = draw(st.sampled_from(["grid", "ablate", "search"]))
    if form != "search":
        return spec | {form: {varied: VALUES[varied]}}
    search = {"space": {varied: {"choice": VALUES[varied]}}, "samples": 3}
    return spec | {"search": search | {"objective": {"data": draw(SIZES), "examples": 2}}}


def test_a_random_spec_is_refused_by_plan_or_runs_and_reports(project):
    ran = []

    @settings(max_examples=60, suppress_health_check=list(HealthCheck))
    @given(spec=specs())
    def check(spec):
        file = project.write(yaml.safe_dump(spec))
        if project.cli("plan", file).status == 2:
            return
        ran.append(project.run(file, figures=len(ran) % 8 == 0))  # Drawing is slow.
        assert ran[-1].status == 0, ran[-1].out + ran[-1].err
        assert all(project.cli("export", "spec", "--table", t).status == 0 for t in TableName)

    check()
    assert len(ran) > 25
