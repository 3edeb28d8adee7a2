base: {problem: prefix_sums, train_data: 3, train_examples: 20, width: 2, max_iters: 2, epochs: 1,
       batch_size: 8, warmup_epochs: 0, lr_milestones: []}
evaluate: [{iterations: 3, examples: 6}]
search:
  space: {width: {int: [2, 4], step: 2}}
  samples: 2
  objective: {data: [4, 5], examples: 6, metric: mean}
  cost: parameters
