# The recipe is that of record_sums, made shorter.
# It was chosen on seeds 100 to 111.
description: Recall and progressive loss on prefix sums, tested on ever longer strings.
base:
  problem: prefix_sums
  train_data: 12
  fresh_examples: true
  train_examples: 4000
  epochs: 8
  batch_size: 20
  width: 24
  init_gain: 1.2
  max_iters: 8
  label_smoothing: 0.18
  optimizer: muon
  lr: 0.011
  weight_decay: 0.16
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
arms:
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false, alpha: 1}
  DT-Recall: {recall: true, alpha: 0}
  DT-Recall-Prog: {recall: true, alpha: 1}
seeds: 4
evaluate:
  - {data: [32, 64, 128, 256, 512], iterations: auto, examples: 50}
