"""A sweep with every net, method, optimizer, precision, rule and probe."""

import yaml

ARMS = {
    "default": "model: dt, optimizer: adam",
    "recompute": "recompute: true, optimizer: adamw, precision: auto, ema: 0.5, width: 8",
    "deep": "model: feedforward, optimizer: sgd, precision: bfloat16, group_norm: true",
    "lipschitz": "model: dt_l, optimizer: radam, precision: auto",
    "mazes": "problem: mazes, loops: 0.1, patch_size: 2, optimizer: muon, halting: act, alpha: 0.5",
    "ponder": "halting: ponder, halting_reads: least, precision: auto, recompute: true",
    "sampled": "halting: act, sampled_halting: true, ponder_target: 2, unshared_steps: true",
    "looped": "problem: token_copy, model: transformer, window: 1, train_data: 14, heads: 1,"
    " method: unrolled, state_noise: 0.1, head_start: 1, precision: auto",
    "grid": "problem: mazes, model: transformer, heads: 1, positions: learned, halting: act",
    "sudoku": "problem: sudoku, model: peers, data_source: sudoku_easy, train_data: 45,"
    " method: unrolled, carry: true, segments: 2, precision: auto",
    "trm": "problem: grid_mazes, model: trm, heads: 1, cycles: 1, method: unrolled, carry: true,"
    " halt_head: true, stablemax: true, dropout: 0.1, optimizer: adam_atan2, precision: auto",
    "rnn": "problem: parity, model: rnn, halting: act",
    "lstm": "problem: sort, model: lstm, optimizer: torch.optim:NAdam, precision: auto",
    "gru": "problem: logic, model: gru, halting: ponder",
}
BASE = """problem: prefix_sums, train_data: 3, train_examples: 10, batch_size: 4, width: 4,
max_iters: 2, scheduler: constant"""
TESTS = """
evaluate:
  - {examples: 2, iterations: 3, rule: max_confidence, precision: trained}
  - {examples: 2, iterations: 5, rule: settled}
  - {examples: 2, iterations: 2, restarts: 2, choose: vote, noise_every: 1}
  - {examples: 2, iterations: 2, restarts: 2, choose: steadiest}
probes:
  - {kind: alignment, examples: 2, iterations: 2}
  - {kind: convergence, examples: 2, iterations: 2}
  - {kind: perturb, examples: 2, iterations: 2, scale: 1}
  - {kind: perturb, examples: 2, iterations: 2, mode: swap}
"""


def spec_of(arms, epochs, tests=True):
    spec = yaml.safe_load(TESTS if tests else "evaluate: {examples: 2, iterations: 1}")
    spec["base"] = yaml.safe_load(f"{{{BASE}, epochs: {epochs}}}")
    spec["arms"] = {name: yaml.safe_load(f"{{{ARMS[name]}}}") for name in arms}
    for name in list(spec["base"]):
        if all(name in arm for arm in spec["arms"].values()):  # `plan` would refuse it as unused.
            del spec["base"][name]
    if tests:
        flip = {"kind": "bit_flip", "examples": 2, "iterations": 2}
        spec["arms"]["default"]["probes"] = [*spec["probes"], flip]
    return yaml.safe_dump(spec, sort_keys=False)
