# For a cluster: 32 samples at the published size. The ranges are ours. It needs 1.2 million puzzles:
# dtsweep data import lichess_db_puzzle.csv.zst --name lichess
description: "Search on chess: training range, alpha, rate, optimizer and batch size. For a GPU cluster."
base: {problem: chess, data_source: lichess, precision: auto}
search:
  space:
    train_data: {choice: [200_000, 400_000, 600_000, 800_000]}
    alpha: {uniform: [0, 1]}
    lr: {log_uniform: [1e-4, 3e-2]}
    optimizer: {choice: [sgd, adam]}
    scheduler: {choice: [step, cosine]}
    batch_size: {choice: [150, 300, 600]}
  samples: 32
  grace_epochs: 11
  objective: {data: [1_100_000, 1_200_000], iterations: 60, examples: 10_000}
  confirm: {top: 2, seeds: 3}
evaluate:
  - {data: {next: 100_000}, iterations: 60}
  - {data: [1_000_000, 1_100_000], iterations: 60}
