# For a cluster: 64 samples of 2 seeds at the published size. The ranges are ours.
description: "Search on sums: alpha, rate, optimizer, scheduler and batch size. For a GPU cluster."
base: {problem: prefix_sums, precision: auto}
seeds: 2
search:
  space:
    alpha: {uniform: [0, 1]}
    lr: {log_uniform: [1e-4, 1e-2]}
    optimizer: {choice: [adam, adamw, radam, sgd]}
    scheduler: {choice: [step, cosine]}
    lr_factor: {choice: [0.1, 0.01], when: {scheduler: step}}
    batch_size: {choice: [25, 50, 100, 150]}
  samples: 64
  grace_epochs: 16
  objective: {data: 128, iterations: 150, examples: 1000}
  confirm: {top: 3, seeds: 5}
evaluate:
  - {data: 48, iterations: 100}
  - {data: 512, iterations: 500}
