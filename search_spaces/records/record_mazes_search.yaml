# Its runs are half as long as record_mazes's, and are judged on smaller mazes.
description: The search that record_mazes comes from.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 4000
  epochs: 12
  batch_size: 8
  width: 32
  patch_size: 2
  init_gain: 1.3
  alpha: 1
  optimizer: muon
  clip: 1
  lr_throttle: false
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
seeds: [101]
search:
  space:
    lr: {log_uniform: [3e-3, 8e-3]}
    weight_decay: {log_uniform: [0.1, 0.3]}
    max_iters: {int: [16, 22]}
    label_smoothing: {uniform: [0.05, 0.2]}
  samples: 6
  pruner: none
  objective: {data: 37, iterations: 300, examples: 100}
evaluate:
  - {data: 45, iterations: 500, examples: 20}
