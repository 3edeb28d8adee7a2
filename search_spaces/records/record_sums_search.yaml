# Muon is fixed, because it fits in fewer updates and more seeds than AdamW. Measured: five of the
# six samples score 100%, and one diverges.
description: The search that record_sums comes from.
base:
  problem: prefix_sums
  train_data: 32
  fresh_examples: true
  train_examples: 4000
  epochs: 16
  batch_size: 32
  width: 32
  optimizer: muon
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
seeds: [100, 101]
search:
  space:
    lr: {log_uniform: [8e-3, 2e-2]}
    weight_decay: {log_uniform: [0.1, 0.4]}
    init_gain: {uniform: [1, 1.3]}
    max_iters: {int: [14, 21]}
    label_smoothing: {uniform: [0.02, 0.2]}
  samples: 6
  sampler: random
  pruner: none
  objective: {data: 600, iterations: 300, examples: 100}
  confirm: {top: 2, seeds: 3}
evaluate:
  - {data: 1024, iterations: 500, examples: 50}
