# The metric is the share of answers that are just what filling in every dead end leaves.
description: Does a maze net find paths or only fill dead ends, and do loops in training help?
extends: record_mazes
base: {epochs: 6, val_examples: 200}
arms:
  No loops: {}
  Few loops: {loops: 0.1}
seeds: 4
evaluate:
  - {data: [9, 21], iterations: {per_size: 5}, examples: 200, loops: 0}
  - data: [9, 21]
    iterations: {per_size: 5}
    examples: 200
    loops: 0.1
    metrics: [dtcore.problems.mazes:fills_dead_ends]
