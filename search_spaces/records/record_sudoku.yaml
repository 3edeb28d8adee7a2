# The winner of record_sudoku_search. These seeds had no part in choosing it.
# Measured on 1,000 hard boards: the seeds average 62.0%, with a 95% interval from 42.9% to 81.0%.
# Training is chaotic, so other rounding gives each seed another score.
# Noisy restarts help some seeds of this net and harm others, since it is trained without noise.
# Naked and hidden singles solve 88.6% of these boards (benchmarks/sudoku.py).
description: A net of 4,609 parameters learns easy Sudoku, and solves most of the hard set.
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
  segments: 2
  label_smoothing: 0.02
  lr: 0.009213
  epochs: 3
seeds: [3001, 3002, 3003, 918273, 564738]
evaluate:
  - {name: hard boards, data_source: sudoku_hard, data: {from: 47, to: 64}, examples: 1000, iterations: 256}
