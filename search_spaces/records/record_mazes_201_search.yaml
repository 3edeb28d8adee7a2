# Measured: all four samples score 100%. The record takes the one that solves the mazes soonest.
description: The search that record_mazes_201 comes from.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 1600
  val_data: 21
  val_iterations: 100
  val_examples: 40
  epochs: 10
  batch_size: 8
  width: 16
  patch_size: 2
  init_gain: 1.3
  label_smoothing: 0.16
  optimizer: muon
  clip: 1
  ema: 0.99
  scheduler: constant
  warmup_epochs: 0
  warmup_updates: 50
seeds: [101, 102]
search:
  space:
    lr: {log_uniform: [0.02, 0.04]}
    weight_decay: {log_uniform: [0.4, 0.9]}
    max_iters: {int: [10, 14]}
  samples: 4
  sampler: random
  pruner: none
  objective: {data: 101, iterations: 1200, examples: 12, rule: settled, patience: 20}
  confirm: {top: 1, seeds: 3}
evaluate:
  - {data: 59, iterations: 1000, examples: 100, rule: settled, patience: 20}
