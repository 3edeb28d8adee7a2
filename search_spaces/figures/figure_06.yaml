# The seeds and the size that is probed are ours. The runs and the probe are those of figure_04.
description: The work that a sums net does to recover from a flipped bit.
base: {problem: prefix_sums, data_source: official, precision: auto}
arms:
  DT-Recall-Prog: {}
seeds: 3
evaluate:
  - {data: 48, iterations: 500}
probes:
  - {kind: bit_flip, data: 48, after: 50, iterations: 500}
