description: Stored with checkpoints of format 4. Never run a newer dtsweep in this folder.
base: {width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0, lr_milestones: [],
       train_data: 3, train_examples: 20}
arms:
  own: {problem: flood:Flood, model: gated:Gated, walls: 0.5, reach: 0}
  cut: {problem: prefix_sums, train_data: 4, patch_size: 2, optimizer: muon, warmup_updates: 3}
evaluate: [{iterations: 3, examples: 6}]
