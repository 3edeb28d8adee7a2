# For a cluster: 48 samples of 2 seeds at the published size. The ranges are ours.
description: "Search on mazes: alpha, rate, scheduler, throttle and batch size. For a GPU cluster."
base: {problem: mazes, lr_milestones: [35], precision: auto}
seeds: 2
search:
  space:
    alpha: {log_uniform: [0.001, 1]}
    lr: {log_uniform: [1e-4, 3e-3]}
    optimizer: {choice: [adam, adamw]}
    scheduler: {choice: [step, cosine, constant]}
    lr_milestones: {choice: [[35], [14, 30, 45]], when: {scheduler: step}}
    lr_throttle: {choice: [true, false]}
    batch_size: {choice: [25, 50, 100]}
  samples: 48
  reduction: 2
  objective: {data: 25, iterations: 250, examples: 500}
  confirm: {top: 2, seeds: 5}
evaluate:
  - {data: 13, iterations: 100}
  - {data: 59, iterations: 1000, examples: 500}
