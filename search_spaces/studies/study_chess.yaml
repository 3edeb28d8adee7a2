# First: dtsweep data import lichess_db_puzzle.csv.zst --name lichess
# Every range gets the same number of examples, so that only their difficulty differs.
description: Figure 14 at a small size. The range of chess puzzles to train on.
extends: chess_quick
base: {train_examples: 30_000, max_iters: 3, width: 24}
arms: {baseline: {}}
grid: {train_data: [120k, 80k, 160k]}
seeds: 3
evaluate:
  - {data: {next: 20k}, iterations: 8, examples: 4000}
  - {data: [200k, 220k], iterations: 8, examples: 4000}
