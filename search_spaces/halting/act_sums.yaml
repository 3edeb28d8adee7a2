description: Does a net that learns to halt on 32 bits think longer on longer strings?
extends: quickstart
base: {max_iters: 20, alpha: 0.9, epochs: 8, lr_milestones: [7], precision: float32}
arms:
  Fixed: {halting: none}
  ACT: {halting: act, halting_bias: -3, grid: {tau: [1e-4, 1e-3, 1e-2]}}
seeds: 3
evaluate:
  - {data: 16, iterations: 100, examples: 200}
  - {data: 32, iterations: 100, examples: 200}
  - {data: 64, iterations: 100, examples: 200}
  - {data: 128, iterations: 100, examples: 200}
