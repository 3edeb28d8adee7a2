# The winner of record_sudoku_search. The noise was chosen on that run, with the search's boards.
# Measured on 1,000 hard boards: the seeds average 67.0%, or 78.4% with 32 restarts.
# Noise harms a single run of this net, which is trained without any: it scores 42.9%, and the most
# confident of 8 runs 68.2%. Naked and hidden singles solve 88.6% of these boards
# (benchmarks/sudoku.py).
description: A net of 4,609 parameters learns easy Sudoku, and solves two thirds of the hard set.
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
