# First: dtsweep data import lichess_db_puzzle.csv.zst --name lichess
description: Figures 3 and 7. Recall, progressive loss and alignment on chess.
base:
  problem: chess
  data_source: lichess
  train_data: 120k
  train_examples: 10k
  epochs: 2
  batch_size: 32
  width: 32
  init_gain: 1.5
  max_iters: 4
  optimizer: muon
  lr: 0.004
  weight_decay: 0.05
  clip: 1
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 50
arms:
  DT-Recall-Prog: {}
  DT-Recall: {alpha: 0}
  DT-Prog: {recall: false}
  DT: {recall: false, alpha: 0}
  Alpha 0.01: {alpha: 0.01}
seeds: {start: 4, most: 6}
evaluate:
  - {data: {next: 20k}, iterations: 16, examples: 2000}
probes:
  - {kind: alignment, data: {next: 20k}, iterations: 30, examples: 100}
