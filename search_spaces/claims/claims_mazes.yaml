# The recipe is that of record_mazes_201, with a fifth of its updates.
description: Figures 2 and 4. Recall and progressive loss on mazes, trained on 9x9.
base:
  problem: mazes
  train_data: 9
  fresh_examples: true
  train_examples: 1600
  val_examples: 100
  epochs: 12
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
  lr_milestones: []
  warmup_epochs: 0
  warmup_updates: 50
arms:
  DT-Recall-Prog: {}
  DT-Recall: {alpha: 0}
  DT-Prog: {recall: false}
  DT: {recall: false, alpha: 0}
  FF: {model: feedforward, alpha: 0, lr: 0.002, probes: []}  # It has no throttle.
seeds: {start: 5, most: 8}
report: {margin: 0.1}  # A lead within 10 points is no difference.
evaluate:
  - {data: 13, iterations: auto, examples: 50}
  - {data: 59, iterations: auto, examples: 20}
probes:
  - {kind: perturb, mode: zeros, data: 13, after: 50, iterations: 100, examples: 50}
  - {kind: perturb, mode: swap, data: 13, after: 50, iterations: 100, examples: 50}
  - {kind: convergence, data: 13, iterations: 100, examples: 20}
