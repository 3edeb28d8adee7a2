# First: dtsweep data import lichess_db_puzzle.csv.zst --name lichess
# Measured in bfloat16, on a sample of 300,000 puzzles from 2025: the seeds score 40.2% and 48.1%.
# The published figures use 1.5 million puzzles from 2021, and cannot be compared.
description: Chess, trained on the easiest 100,000 Lichess puzzles and tested on the next 10,000.
base:
  problem: chess
  data_source: lichess
  train_data: 100_000
  width: 32
  init_gain: 1.5
  max_iters: 4
  alpha: 0.5
  optimizer: adam
  lr: 2e-3
  weight_decay: 0
  clip: 1
  batch_size: 64
  epochs: 3
  warmup_epochs: 2
  lr_milestones: [2]
  lr_factor: 0.2
  precision: auto
arms:
  DT-Recall-Prog: {}
seeds: 2
evaluate:
  - {data: {next: 10_000}, iterations: 8}
