# The winner of record_mazes_search, trained twice as long. These seeds had no part in choosing it.
description: Mazes, trained on 9x9 in under ten minutes a seed, and tested on 59x59.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 4000
  epochs: 24
  batch_size: 8
  width: 32
  patch_size: 2
  init_gain: 1.3
  max_iters: 20
  alpha: 1
  label_smoothing: 0.1596
  optimizer: muon
  lr: 0.003649
  weight_decay: 0.1293
  clip: 1
  lr_throttle: false
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
arms:
  DT-Recall-Prog: {}
seeds: [3001, 3002, 3003, 3004, 3005]
evaluate:
  - {data: 59, iterations: 1000, examples: 50}
