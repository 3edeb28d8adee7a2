description: Stored with checkpoints of format 6. Never run a newer dtsweep in this folder.
base: {problem: prefix_sums, width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0,
       lr_milestones: [], train_data: 4, train_examples: 20}
arms:
  halts: {halting: act, ema: 0.5}
  cut: {method: again:Again}
evaluate: [{data: 6, iterations: 3, examples: 6}]
