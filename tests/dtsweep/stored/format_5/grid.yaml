description: Stored with checkpoints of format 5. Never run a newer dtsweep in this folder.
base: {width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0, lr_milestones: [],
       train_data: 4, train_examples: 20}
arms:
  own: {problem: arrays, data_source: mine, method: small:SmallState, optimizer: torch.optim:NAdam}
  loops: {problem: mazes, train_data: 3, loops: 0.5, halting: ponder, blocks: 1}
  cut: {problem: prefix_sums, train_mix: [3], val_data: 5, ema: 0.5}
evaluate: [{iterations: 3, examples: 4, rule: settled, metrics: [small:margin]}]
