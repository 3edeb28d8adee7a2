# The alphas and the seeds are ours, here and in the specs that extend this one.
description: The learning rate and its decay factor on sums, against alpha.
base: {problem: prefix_sums, data_source: official, precision: auto}
ablate: {lr: [1e-4, 1e-2], lr_factor: [0.01]}
grid: {alpha: [0.2, 0.5, 1]}
seeds: 3
evaluate:
  - {data: 512, iterations: 500}
