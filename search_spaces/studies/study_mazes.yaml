description: Recall and progressive loss on mazes, trained on 5x5. Figures 2 and 4, small.
base:
  problem: mazes
  train_data: 5
  train_examples: 2000
  width: 24
  max_iters: 8
  init_gain: 1.5
  optimizer: adamw
  lr: 3e-3
  weight_decay: 0.05
  clip: 1
  lr_throttle: false
  batch_size: 16
  epochs: 10
  warmup_epochs: 2
  lr_milestones: [8]
arms:
  FF: {model: feedforward, alpha: 0, probes: []}
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false}
  DT-Recall: {alpha: 0}
  DT-Recall-Prog: {}
baseline: DT
seeds: 3
evaluate:
  - {data: 21, iterations: 60, examples: 20}
  - {data: 13, iterations: 60, examples: 40}
  - {data: 7, iterations: 100, examples: 100}
probes:
  - {kind: perturb, mode: zeros, data: 7, after: 20, iterations: 50, examples: 50}
  - {kind: perturb, mode: swap, data: 7, after: 20, iterations: 50, examples: 50}
  - {kind: convergence, data: 7, iterations: 100, examples: 20}
