# Measured: the ten samples score from 5.5% to 84.5%. The best four unroll for 8 iterations.
description: The search for record_maze_hard's second stage, on generated mazes alone.
base:
  problem: grid_mazes
  init_from: {spec: record_maze_hard_small}
  train_data: 30
  train_examples: 1520
  held_out: 20
  method: unrolled
  carry: true
  batch_size: 4
  warmup_updates: 30
  ema: 0.99
  epochs: =48 // max_iters    # All samples do the same work.
seeds: [101]
search:
  space:
    lr: {log_uniform: [5e-4, 5e-3]}
    weight_decay: {log_uniform: [0.03, 0.5]}
    label_smoothing: {choice: [0.01, 0.1]}
    max_iters: {choice: [8, 16, 24]}
    segments: {choice: [2, 3, 5]}
  samples: 10
  pruner: none
  objective: {data: 30, examples: 200, iterations: 60, checkpoint: last}
  confirm: {top: 1, seeds: 1}
evaluate:
  - {data: 30, examples: 200, iterations: 60, checkpoint: last}
