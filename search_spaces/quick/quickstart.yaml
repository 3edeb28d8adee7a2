description: Recall and progressive loss on prefix sums, trained on 32 bits and tested on 512.
base:
  problem: prefix_sums
  train_data: 32
  train_examples: 4000
  width: 32
  init_gain: 1.25
  optimizer: adamw
  lr: 2e-3
  weight_decay: 0.05
  batch_size: 32
  epochs: 12
  warmup_epochs: 3
  lr_milestones: [9]
  precision: auto
arms:
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false, alpha: 1}
  DT-Recall: {recall: true, alpha: 0}
  DT-Recall-Prog: {recall: true, alpha: 1}
seeds: 3
evaluate:
  - {data: 48, iterations: 100, examples: 500}
  - {data: 512, iterations: 400, examples: 100}
