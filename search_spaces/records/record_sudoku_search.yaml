# Measured: the samples score from 0.3% to 78.1%, and the winner's fresh seeds 11 points less. RRN
# made its boards from a limited pool of puzzles, so these may be relatives of the record's test.
description: The search that found record_sudoku, on other hard boards than its test's.
base:
  problem: sudoku
  data_source: sudoku_easy
  train_examples: 10000
  val_examples: 200
  val_iterations: 16
  method: unrolled
  max_iters: 4
  supervise: all
  carry: true
  epochs: 3
seeds: [100]
search:
  space:
    lr: {log_uniform: [3e-3, 3e-2]}
    label_smoothing: {choice: [0, 0.02, 0.1]}
    segments: {choice: [2, 4, 8]}
    state_noise: {choice: [0, 0.5]}
  samples: 10
  sampler: random
  pruner: none
  objective: {data_source: sudoku_hard, data: {from: 47, to: 64}, examples: 360, iterations: 64}
  confirm: {top: 1, seeds: 3}
evaluate:
  - {data_source: sudoku_hard, data: {from: 47, to: 64}, examples: 1000, iterations: 64}
