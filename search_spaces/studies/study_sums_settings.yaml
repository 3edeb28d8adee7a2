description: Figures 8 to 11 at a small size. One change at a time on sums, against alpha.
extends: study_sums
arms: {baseline: {}}
ablate:
  lr: [6e-4, 6e-2]
  lr_factor: [0.01]
  optimizer: [radam, adamw, sgd]
  scheduler: [cosine]
  batch_size: [10, 30]
grid: {alpha: [1, 0.5]}
seeds: 3
evaluate:
  - {data: 192, iterations: 200, examples: 100}
