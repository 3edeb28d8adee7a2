# Measured in bfloat16: the seeds score 92.0% and 99.6% on 13x13.
description: Mazes, trained on 9x9 and tested on 13x13.
base:
  problem: mazes
  train_data: 9
  train_examples: 3000
  width: 24
  init_gain: 1.25
  max_iters: 20
  alpha: 1
  optimizer: adamw
  lr: 3e-3
  weight_decay: 0.05
  clip: 1
  lr_throttle: false
  batch_size: 16
  epochs: 12
  warmup_epochs: 2
  lr_milestones: [9]
  precision: auto
arms:
  DT-Recall-Prog: {}
seeds: 2
evaluate:
  - {data: 13, iterations: 60, examples: 500}
