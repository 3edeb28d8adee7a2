# Its runs are a quarter as long as record_mazes's, and are judged on smaller mazes.
description: The search that record_mazes comes from.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 6000
  epochs: 4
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
    lr: {log_uniform: [2e-3, 1e-2]}
    weight_decay: {log_uniform: [0.1, 0.6]}
    max_iters: {int: [12, 22]}
  samples: 8
  pruner: none
  objective: {data: 35, iterations: 300, examples: 50}
  confirm: {top: 2, seeds: 1}
evaluate:
  - {data: 45, iterations: 500, examples: 20}
