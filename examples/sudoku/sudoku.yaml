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
  epochs: 4
arms:
  Two states: {model: sudoku:TwoStates, width: 48}
seeds: [100]
evaluate:
  - {data: [45, 50, 56, 62], iterations: 48, examples: 200}
