# The rate and the decay were tried once, on seed 101. These seeds had no part in choosing them.
description: Mazes with the papers' own net, which has no patches. About four minutes a seed.
extends: record_mazes_201
base:
  patch_size: 1
  train_examples: 4800
  val_iterations: 160
  val_examples: 100
  epochs: 8
  init_gain: 1.5
  max_iters: 16
  lr: 0.04
  weight_decay: 0.25
  ema: 0.995
seeds: [8101, 8102, 8103, 8104, 8105]
evaluate:
  - {data: 59, iterations: 2000, examples: 100}
