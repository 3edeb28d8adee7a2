# The metric is the share of answers that are just what filling in every dead end leaves.
# Measured: a net trained without loops solves 20.8% of 9x9 mazes that have them, and filling dead
# ends 20.0%, though the two answers agree on only 43%. Training with loops raises that to 93.6%,
# and costs 25 points on 21x21 mazes that have none.
description: Does a maze net find paths or only fill dead ends, and do loops in training help?
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 4000
  val_examples: 200
  epochs: 6
  batch_size: 8
  width: 32
  patch_size: 2
  init_gain: 1.3
  max_iters: 20
  alpha: 1
  label_smoothing: 0.1596
  optimizer: muon
  lr: 0.003649
  weight_decay: 0.1293
  clip: 1
  lr_throttle: false
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
arms:
  No loops: {}
  Few loops: {loops: 0.1}
seeds: 4
evaluate:
  - {data: [9, 21], iterations: {per_size: 5}, examples: 200, loops: 0}
  - data: [9, 21]
    iterations: {per_size: 5}
    examples: 200
    loops: 0.1
    metrics: [dtcore.problems.mazes:fills_dead_ends]
