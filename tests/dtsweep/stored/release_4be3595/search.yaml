base: {problem: prefix_sums, width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0,
       lr_milestones: [], train_data: 4, train_examples: 20}
evaluate: [{data: 7, iterations: 3, examples: 6}]
search:
  space: {lr: {log_uniform: [1e-3, 1e-1]}}
  samples: 4
  reduction: 2
  objective: {data: 5, iterations: 4, examples: 6}
  confirm: {top: 1, seeds: 1}
