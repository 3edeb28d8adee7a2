# The recipe was chosen on seeds 100 to 114, so that every seed of the baseline fits.
# It needs the short strings for that.
description: Figures 1, 4 and 6. Recall and progressive loss on sums, trained on 32 bits.
base:
  problem: prefix_sums
  train_data: 32
  train_mix: [4, 8, 16]
  fresh_examples: true
  train_examples: 2000
  val_examples: 100
  epochs: 10
  batch_size: 20
  width: 32
  init_gain: 1.6
  max_iters: 14
  label_smoothing: 0.18
  lr: 0.003
  weight_decay: 1e-5
  lr_milestones: [8]
  warmup_epochs: 0
  warmup_updates: 50
arms:
  DT-Recall-Prog:
    probes: [{kind: bit_flip, data: 48, after: 50, iterations: 100, examples: 100}]
  DT-Recall: {alpha: 0}
  DT-Prog: {recall: false}
  DT: {recall: false, alpha: 0}
  FF: {model: feedforward, alpha: 0}
seeds: {start: 5, most: 8}
report: {margin: 0.1}  # A lead within 10 points is no difference.
evaluate:
  - {data: 48, iterations: auto, examples: 50}
  - {data: 512, iterations: auto, examples: 40}
