description: Recall and progressive loss on sums, trained on 12 bits. Figures 1, 4 and 6, small.
base:
  problem: prefix_sums
  train_data: 12
  train_examples: 2000
  width: 24
  max_iters: 10
  init_gain: 1.5
  lr: 6e-3
  weight_decay: 1e-5
  batch_size: 20
  epochs: 12
  warmup_epochs: 2
  lr_milestones: [9]
arms:
  FF: {model: feedforward, alpha: 0}
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false}
  DT-Recall: {alpha: 0}
  DT-Recall-Prog:
    probes: [{kind: bit_flip, data: 48, after: 50, iterations: 100, examples: 200}]
baseline: DT
seeds: 6
evaluate:
  - {data: 18, iterations: 200, examples: 200}
  - {data: 192, iterations: 200, examples: 100}
