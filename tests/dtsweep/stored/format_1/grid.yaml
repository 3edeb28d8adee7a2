description: Stored with format 1. Never run a newer dtsweep in this folder.
base: {width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0, lr_milestones: []}
arms:
  sums: {problem: prefix_sums, train_data: 3, train_examples: 20, lr: 0.1}
  chess: {problem: chess, data_source: lichess, train_data: 30}
  cut: {problem: prefix_sums, train_data: 3, train_examples: 20, alpha: 0.5}
evaluate: [{iterations: 3, examples: 6}]
