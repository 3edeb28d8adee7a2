# Of three short trials on seed 100, only the one with these iterations, rate and decay fitted.
# A constant rate with nearly twice the updates does no better: three other seeds score 100%, 100%
# and 27%. The last falls behind the others in validation from the fourth of its 22 epochs.
description: Mazes with the papers' own net, which has no patches. Under ten minutes a seed.
extends: record_mazes_201
base:
  patch_size: 1
  train_examples: 3200
  val_iterations: 160
  epochs: 18
  init_gain: 1.5
  max_iters: 16
  lr: 0.05
  weight_decay: 0.15
  scheduler: cosine
seeds: [8001, 8002, 8003, 8004, 8005]
evaluate:
  - {data: 59, iterations: 1000, examples: 50, rule: settled, patience: 20}
