# Without patches an iteration reaches half as far, so training has twice as many. With 16, three
# of eight other seeds scored 88% or less. The five below had no part in choosing the recipe.
# docs/performance.md has the result.
description: Mazes with the papers' own net, which has no patches. About ten minutes a seed.
extends: record_mazes_201
base:
  patch_size: 1
  train_examples: 2400
  val_iterations: 160
  val_examples: 100
  epochs: 24
  init_gain: 1.5
  max_iters: 24
  lr: 0.04
  weight_decay: 0.25
  ema: 0.995
seeds: [8201, 8202, 8203, 8204, 8205]
evaluate:
  - {data: 59, iterations: auto, examples: 100}
