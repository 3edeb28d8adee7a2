description: TRM's ideas on 7x7 grid mazes, beside a Deep Thinking net of equal operations.
base:
  problem: grid_mazes
  train_data: 7
  fresh_examples: true
  train_examples: 4000
  val_examples: 50
  method: unrolled
  max_iters: 2
  segments: 4
  batch_size: 16
  lr: 6e-3
  weight_decay: 0.1
  warmup_updates: 50
  epochs: 5
arms:
  TRM:
    model: trm
    mixer: mlp
    width: 24
    cycles: 2
    gradient_steps: 1
    grid: {carry: [true, false], halt_head: [true, false], stablemax: [true, false]}
seeds: 3
evaluate:
  - {examples: 1000, iterations: 16}
