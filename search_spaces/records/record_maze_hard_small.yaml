description: The first stage of record_maze_hard, on generated mazes of 12x12.
base:
  problem: grid_mazes
  fresh_examples: true
  train_examples: 4000
  val_examples: 100
  method: unrolled
  carry: true
  max_iters: 6
  segments: 5
  epochs: 30
  ema: 0.99
seeds: [101]
evaluate:
  - {data: 20, examples: 200, iterations: 60}
