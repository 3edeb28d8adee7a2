# The recipe was tried on seed 100, with the arm Two states.
description: Nets trained on easy Sudoku, and tested on puzzles with more and more blanks.
base:
  problem: sudoku:Sudoku
  data_source: sudoku
  val_examples: 200
  batch_size: 16
  max_iters: 8
  alpha: 1
  label_smoothing: 0.05
  optimizer: muon
  lr: 6e-3
  weight_decay: 0.05
  scheduler: cosine
  warmup_updates: 100
  width: 48
  epochs: 8
arms:
  Deep Thinking: {}
  Two states: {model: sudoku:TwoStates}
seeds: 2
evaluate:
  - data: [45, 47, 48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, 63, 64]
    iterations: 64
    examples: 100
