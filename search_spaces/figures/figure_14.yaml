# The paper gives neither the seeds nor the test iterations: they are ours.
description: The range of chess puzzles to train on.
base: {problem: chess, data_source: official, precision: auto}
grid: {train_data: [600k, 400k, 500k, 700k, 800k]}
seeds: 3
resources: {gpu: 3}  # As in the paper. With fewer, add --set resources.gpu=1.
evaluate:
  - {data: {next: 100k}, iterations: 100}
  - {data: [1M, 1.1M], iterations: 100}
