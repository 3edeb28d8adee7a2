# The alphas, the seeds, the examples that are probed and the chess test iterations are ours.
description: Asymptotic alignment against alpha, on all three problems.
base: {data_source: official, precision: auto}
arms:
  Sums:
    problem: prefix_sums
    evaluate: [{data: 512, iterations: 500}]
    probes: [{kind: alignment, data: 512, iterations: 500, examples: 1000}]
  Mazes:
    problem: mazes
    evaluate: [{data: 59, iterations: 1000}]
    probes: [{kind: alignment, data: 59, iterations: 300, examples: 1000}]
  Chess:
    problem: chess
    resources: {gpu: 3}  # As in the paper. With fewer, add --set arms.Chess.resources.gpu=1.
    evaluate: [{data: [600k, 700k], iterations: 100}]
    probes: [{kind: alignment, data: [600k, 700k], iterations: 300, examples: 1000}]
grid: {alpha: [0.01, 0.1, 0.2, 0.5, 1]}
seeds: 3
