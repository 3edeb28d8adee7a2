# Measured: 82.8% with ACT and 80.2% without, and the seeds overlap. The best constant has 20.9%.
description: Addition of up to 2 digits, with ACT and without.
base:
  problem: addition
  train_data: 2
  width: 128
  max_iters: 3
  lr: 1e-2
  batch_size: 64
  train_examples: 64_000
  epochs: 3
arms:
  no-ACT: {halting: none}
  ACT: {halting: act, tau: 1e-2}
seeds: 3
evaluate:  # Short examples are so few that training meets them all. As in the paper, they count.
  - {iterations: 3, examples: 4000, checkpoint: last, allow_overlap: true}
