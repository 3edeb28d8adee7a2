# TRM's published recipe, which scores 85.3%. We have run it only at a tiny size. It differs from
# the paper in making no flips or turns of the mazes, which would spoil the rule for ties.
# First: dtsweep data import FOLDER --name maze_hard
description: TRM on Maze-Hard, with 7M parameters, for GPUs.
extends: trm_sudoku
base:
  problem: grid_mazes
  data_source: maze_hard
  train_data: 30
  train_examples: 1000
  held_out: 0
  val_examples: 8
  mixer: attention
  heads: 8
  cycles: 4
  label_smoothing: 0
resources: {gpu: 4}
evaluate:
  - {data: 30, iterations: 48, checkpoint: last}
  - {data: 30, iterations: 48, checkpoint: last, paths: shortest}
