# Measured: 71.5% with ACT and 69.4% without, and the seeds overlap. The best constant has 19.9%.
description: Sorting up to 5 values, with ACT and without.
base:
  problem: sort
  train_data: 5
  width: 64
  max_iters: 6
  lr: 5e-3
  batch_size: 64
  train_examples: 19_200
  epochs: 5
arms:
  no-ACT: {halting: none}
  ACT: {halting: act, tau: 1e-3}
seeds: 3
evaluate:
  - {iterations: 6, examples: 4000, checkpoint: last}
