# The seeds and the sizes that are probed are ours. The runs are those of figure_01 and figure_02.
description: Recovery from a flipped bit and from a zeroed or swapped state, and convergence.
base: {problem: mazes, data_source: official, precision: auto}
arms:
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false}
  DT-Recall: {alpha: 0}
  DT-Recall-Prog: {}
  Sums:
    problem: prefix_sums
    evaluate: [{data: 48, iterations: 500}]
    probes: [{kind: bit_flip, data: 48, after: 50, iterations: 500}]
seeds: 3
evaluate:
  - {data: 13, iterations: 1000}
probes:
  - {kind: perturb, mode: zeros, data: 13, after: 50, iterations: 300}
  - {kind: perturb, mode: swap, data: 13, after: 50, iterations: 300}
  - {kind: convergence, data: 13, iterations: 300}
