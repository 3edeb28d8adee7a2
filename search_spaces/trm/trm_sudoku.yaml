# TRM's published recipe, which scores 87.4%. We have run it only at a tiny size.
# First: dtsweep data import FOLDER --name sudoku_extreme, on its train.csv and test.csv.
description: TRM on Sudoku-Extreme, with 5M parameters, for a GPU.
base:
  problem: sudoku
  data_source: sudoku_extreme
  train_examples: 1008
  held_out: 8
  model: trm
  mixer: mlp
  width: 512
  layers: 2
  cycles: 6
  method: unrolled
  max_iters: 3          # A segment is three cycles, and only the last has gradient.
  gradient_steps: 1
  carry: true
  segments: 16
  halt_head: true
  stablemax: true
  optimizer: adam_atan2
  beta2: 0.95
  lr: 1e-4
  weight_decay: 1
  clip: null
  scheduler: constant
  warmup_updates: 2000
  batch_size: 768
  epochs: 65000         # Each is one update.
  ema: 0.999
  precision: auto
evaluate:
  - {data: {from: 1, to: 64}, examples: 20000, iterations: 48, checkpoint: last}
