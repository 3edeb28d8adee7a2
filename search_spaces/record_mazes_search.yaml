# Its runs are half as long as record_mazes's, and are judged on smaller mazes.
description: The search that record_mazes comes from.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 4000
  epochs: 14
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
    lr: {log_uniform: [2e-3, 8e-3]}
    weight_decay: {log_uniform: [0.15, 0.5]}
    max_iters: {int: [14, 22]}
  samples: 6
  pruner: none
  objective: {data: 31, iterations: 300, examples: 100}
  confirm: {top: 2, seeds: 1}
evaluate:
  - {data: 45, iterations: 500, examples: 20}
