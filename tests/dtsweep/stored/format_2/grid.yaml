description: Stored with checkpoints of format 2. Never run a newer dtsweep in this folder.
base: {width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0, lr_milestones: [],
       train_data: 3, train_examples: 20}
arms:
  parity: {problem: parity, halting: act, ponder_target: 2}
  probed: {problem: mazes, probes: [{kind: convergence, iterations: 2, examples: 2}]}
  cut: {problem: prefix_sums, halting: act, alpha: 0.5}
evaluate: [{iterations: 3, examples: 6}]
