# The entries are scattered over the whole vector, so that training meets each of its places.
# The recipe was chosen on seed 100.
# Measured on up to 20 entries: PonderNet has 85.9% in 5.8 steps, the fixed count 83.7% in 8, and
# ACT, for which the recipe was not tuned, 58.5%. None is above chance from 18 entries on.
description: Parity of more bits than training saw, by a fixed count of steps, ACT and PonderNet.
base:
  problem: parity
  train_data: 12
  input_bits: 20
  scattered: true
  train_examples: 64_000
  epochs: 14
  width: 64
  max_iters: 8
  optimizer: muon
  lr: 1e-2
  weight_decay: 0.01
  clip: 1
  scheduler: cosine
arms:
  # A halting unit with this bias never fires, so the net always takes as many steps as its cap.
  Fixed: {halting: act, halting_bias: -100, tau: 0}
  ACT: {halting: act, halting_bias: -1, tau: 3e-3}
  PonderNet: {halting: ponder, ponder_prior: 0.2, tau: 0.01}
seeds: 4
evaluate:  # Short examples are so few that training meets them all. As in the paper, they count.
  - {data: [12, 16, 20], iterations: 8, examples: 10_000, allow_overlap: true}
