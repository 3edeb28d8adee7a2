# The recipe was tried once, on seed 100, with the first arm and twice the epochs.
description: A net in the style of TRM, trained on easy Sudoku, and with each idea taken out in turn.
base:
  problem: sudoku
  data_source: sudoku_easy
  train_examples: 9000
  val_examples: 200
  val_iterations: 16
  model: sudoku:TwoStates
  width: 48
  method: sudoku:LearnedHalt
  max_iters: 2
  carry: true
  segments: 8
  ema: 0.99
  lr: 6e-3
  epochs: 4
arms:
  All ideas: {}
  One state: {two_states: false}
  No halt: {halts: false}
  No carry: {carry: false}
  No average: {ema: null}
  No augment: {augment: false}
seeds: 4
evaluate:
  - {name: easy boards, examples: 300, iterations: 32}
  - {name: hard boards, data_source: sudoku_hard, examples: 360, iterations: 64}
