# Its runs are half as long as record_sums's, so that a weak recipe shows.
description: The search that record_sums comes from.
base:
  problem: prefix_sums
  train_data: 32
  fresh_examples: true
  train_examples: 4000
  epochs: 8
  batch_size: 32
  width: 32
  optimizer: muon
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
seeds: [100, 101]
search:
  space:
    lr: {log_uniform: [5e-3, 2e-2]}
    weight_decay: {log_uniform: [0.1, 0.8]}
    init_gain: {uniform: [1, 1.5]}
    max_iters: {int: [14, 24]}
  samples: 10
  pruner: none
  objective: {data: 600, iterations: 400, examples: 100}
  confirm: {top: 2, seeds: 4}
evaluate:
  - {data: 1024, iterations: 600, examples: 50}
