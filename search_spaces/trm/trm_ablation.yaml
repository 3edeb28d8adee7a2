# docs/trm.md has the result.
description: TRM's ideas on prefix sums, beside a Deep Thinking net of equal operations.
base:
  problem: prefix_sums
  train_data: 20
  train_examples: 10050
  held_out: 50
  width: 16
  method: unrolled
  segments: 3
  batch_size: 32
  optimizer: muon
  lr: 1e-2
  weight_decay: 0.1
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 50
  epochs: 6
arms:
  TRM: {model: trm, heads: 1, init_gain: 0.3, max_iters: 1, cycles: 2}
  TRM with one cycle: {model: trm, heads: 1, init_gain: 0.3, max_iters: 1, cycles: 1}
  Deep Thinking: {max_iters: 6}
grid: {carry: [true, false], halt_head: [true, false]}
match: {train_flops: epochs}
seeds: 3
evaluate:
  # Without carry a net is trained at one depth only, so each answers where it is surest.
  - {data: [20, 32], examples: 500, iterations: 24, rule: max_confidence}
