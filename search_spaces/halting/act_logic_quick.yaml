# Measured: 99.6% in 5.5 steps with ACT, and 87.2% without. The best constant answer has 12.3%.
description: Logic of up to 3 gates, with ACT and without.
base:
  problem: logic
  train_data: 3
  width: 64
  max_iters: 6
  lr: 5e-3
  batch_size: 64
  train_examples: 19_200
  epochs: 3
arms:
  no-ACT: {halting: none}
  ACT: {halting: act, tau: 1e-2}
seeds: 3
evaluate:  # Short examples are so few that training meets them all. As in the paper, they count.
  - {iterations: 6, examples: 4000, checkpoint: last, allow_overlap: true}
