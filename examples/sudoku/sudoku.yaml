description: A net of one's own, trained on easy Sudoku, with a setting of its own as an axis.
base:
  problem: sudoku
  data_source: sudoku_easy
  train_examples: 9000
  val_examples: 200
  model: sudoku:TwoStates
  width: 48
  method: unrolled
  max_iters: 2
  ema: 0.99
  lr: 6e-3
  epochs: 4
grid: {cycles: [1, 2]}
seeds: 4
evaluate:
  - {name: easy boards, examples: 300, iterations: 32}
  - {name: hard boards, data_source: sudoku_hard, examples: 360, iterations: 64}
