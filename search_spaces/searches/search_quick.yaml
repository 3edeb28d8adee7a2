description: A small search for sums that extrapolate from 12 bits, with pruning and confirmation.
base:
  problem: prefix_sums
  train_data: 12
  train_examples: 2000
  width: 24
  max_iters: 10
  init_gain: 1.5
  weight_decay: 0
  epochs: 12
  warmup_epochs: 2
  lr_milestones: [9]
  precision: auto
seeds: 2
search:
  space:
    alpha: {uniform: [0, 1]}
    lr: {log_uniform: [1e-3, 1.5e-2]}
    optimizer: {choice: [adam, radam]}
    scheduler: {choice: [step, cosine]}
    lr_factor: {choice: [0.1, 0.3], when: {scheduler: step}}
    batch_size: {choice: [20, 40]}
  samples: 16
  reduction: 2
  objective: {data: 40, iterations: 50, examples: 200}
  confirm: {top: 2, seeds: 3}
evaluate:
  - {data: 128, iterations: 150, examples: 200}
