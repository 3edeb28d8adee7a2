# Measured: with the mean for its halting unit, a net either halts too early to learn, or learns and
# then hardly halts. It does not think longer on longer strings, as that of act_sums_longer does.
description: Does a net that learns to halt on 32 bits think longer on longer strings?
base:
  problem: prefix_sums
  train_data: 32
  train_examples: 4000
  epochs: 8
  batch_size: 32
  width: 32
  init_gain: 1.25
  max_iters: 20
  alpha: 0.9
  optimizer: adamw
  lr: 2e-3
  weight_decay: 0.05
  warmup_epochs: 3
  lr_milestones: [7]
arms:
  Fixed: {halting: none}
  ACT: {halting: act, halting_bias: -3, grid: {tau: [1e-4, 1e-3, 1e-2]}}
seeds: 3
evaluate:
  - {data: 16, iterations: 100, examples: 200}
  - {data: 32, iterations: 100, examples: 200}
  - {data: 64, iterations: 100, examples: 200}
  - {data: 128, iterations: 100, examples: 200}
