# The first arm is the winner of record_maze_hard_search, trained four times as long, and with four
# segments in place of two so that a maze can be finished. These seeds had no part in choosing it.
# docs/trm.md has the result. First: dtsweep data import FOLDER --name maze_hard
description: Maze-Hard, after generated mazes of 12x12 and 30x30, and after the set's 1,000 alone.
base:
  problem: grid_mazes
  train_data: 30
  held_out: 20
  method: unrolled
  carry: true
  max_iters: 8
  segments: 4
  batch_size: 4
  warmup_updates: 30
  ema: 0.995
arms:
  Generated mazes:
    init_from: {spec: record_maze_hard_small}
    train_examples: 4020
    epochs: 10
    lr: 0.0006642
    weight_decay: 0.04144
  The set alone: {data_source: maze_hard, train_examples: 1000, epochs: 24, lr: 3e-3}
seeds: [8001, 8002, 8003]
evaluate:
  - {name: exact path, data_source: maze_hard, data: 30, examples: 1000, iterations: 48, checkpoint: last}
  - {name: any shortest path, data_source: maze_hard, data: 30, examples: 1000, iterations: 48, checkpoint: last, paths: shortest}
