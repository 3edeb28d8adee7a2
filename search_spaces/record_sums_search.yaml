description: The search that found record_sums.
base:
  problem: prefix_sums
  train_data: 32
  fresh_examples: true
  train_examples: 8000
  epochs: 8
  batch_size: 32
  width: 32
  optimizer: adamw
  scheduler: cosine
  warmup_epochs: 0
seeds: 2
search:
  space:
    lr: {log_uniform: [1e-3, 6e-3]}
    weight_decay: {log_uniform: [0.01, 0.5]}
    warmup_updates: {int: [50, 500]}
    init_gain: {uniform: [1, 1.75]}
    max_iters: {int: [16, 30]}
    alpha: {choice: [0.9, 1]}
  samples: 24
  pruner: none
  objective: {data: 600, iterations: 400, examples: 40}
  confirm: {top: 3, seeds: 4}
evaluate:
  - {data: 1024, iterations: 800, examples: 20}
