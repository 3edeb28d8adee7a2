description: Stored by 4be3595. Never run a newer dtsweep in this folder.
base: {problem: prefix_sums, width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0,
       lr_milestones: [], train_data: 4, train_examples: 20}
arms:
  plain: {}
  cut: {alpha: 0.5}
evaluate: [{data: 6, iterations: 3, examples: 6}]
