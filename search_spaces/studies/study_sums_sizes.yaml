# The recipe is too short for every seed to extrapolate, which leaves room to do better or worse.
# Measured on 128 bits: of 16 seeds, 8 succeed on one size, 12 with the mix, 16 with the curriculum
# (p = 0.01), and 8 with the harder validation, which cannot help a seed that never learns.
description: Do mixed sizes, a curriculum or a harder validation help a net to extrapolate on sums?
extends: demo
base: {width: 16, train_examples: 600, epochs: 12, warmup_updates: 30, lr: 0.02}
arms:
  One size: {}
  Mixed: {train_mix: [4, 8]}
  Curriculum: {train_mix: [4, 8], curriculum: true}
  Harder validation: {val_data: 48, val_iterations: 24, val_examples: 100}
seeds: {start: 8, most: 16}
evaluate:
  - {data: [32, 128], iterations: {per_size: 0.5}, examples: 100}
