# First: dtsweep data import lichess_db_puzzle.csv.zst --name lichess
# Then run chess_ablation, which goes on from the winner.
description: Six settings of a small net on Lichess puzzles, searched for a quarter of an hour.
base:
  problem: chess
  data_source: lichess
  train_examples: 10k    # The same for every range, so that only the puzzles' difficulty differs.
  val_examples: 200
  epochs: 6
  width: 24
  blocks: 1
  max_iters: 4
  init_gain: 1.5
  weight_decay: 0.1
  clip: 1
  warmup_epochs: 0
  warmup_updates: 40
  lr_milestones: [4]
search:
  space:
    alpha: {uniform: [0, 1]}
    lr: {log_uniform: [1e-3, 1e-1]}
    optimizer: {choice: [adamw, muon]}
    scheduler: {choice: [constant, step, cosine]}
    batch_size: {int: [16, 128], log: true}
    train_data: {int: [10k, 100k], log: true}
  budget: {hours: 0.25}
  objective: {data: [100k, 110k], iterations: 12, examples: 1000}
evaluate:
  - {data: [110k, 120k], iterations: 12, examples: 2000}
