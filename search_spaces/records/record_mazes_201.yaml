# The winner of record_mazes_201_search, trained six times as long.
# These seeds had no part in choosing it.
# The longer training removes faults that are too rare for the objective to see. The recipe is
# narrow, and needs its large weight decay and its averaged weights. Measured: all 5 seeds score
# 100% on both tests.
description: Mazes, trained on 9x9 in about five minutes a seed, and tested on 59x59 and 201x201.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 1600
  val_data: 21
  val_iterations: 100
  val_examples: 40
  epochs: 60
  batch_size: 8
  width: 16
  patch_size: 2
  init_gain: 1.3
  max_iters: 12
  label_smoothing: 0.16
  optimizer: muon
  lr: 0.02096
  weight_decay: 0.5217
  clip: 1
  ema: 0.99
  scheduler: constant
  warmup_epochs: 0
  warmup_updates: 50
arms:
  DT-Recall-Prog: {}
seeds: [7001, 7002, 7003, 7004, 7005]
evaluate:
  - {data: 59, iterations: 1000, examples: 100, rule: settled, patience: 20}
  - {data: 201, iterations: 4000, examples: 20, rule: settled, patience: 20}
