description: The optimizer on sums, against alpha.
extends: figure_08
arms:
  baseline: {}
  SGD: {optimizer: sgd, grid: {lr: [1e-2, 1e-3, 1e-4]}}
ablate: {optimizer: [radam, adamw]}
