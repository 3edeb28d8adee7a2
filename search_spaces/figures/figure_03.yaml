# The paper gives neither the seeds nor the test iterations: they are ours.
description: Recall and progressive loss on chess, trained on the easiest 600,000 puzzles.
base: {problem: chess, data_source: official, precision: auto}
arms:
  FF: {model: feedforward, alpha: 0}
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false}
  DT-Recall: {alpha: 0}
  DT-Recall-Prog: {}
baseline: DT
seeds: 3
resources: {gpu: 3}  # As in the paper. With fewer, add --set resources.gpu=1.
evaluate:
  - {data: [600k, 700k], iterations: 100}
  - {data: [1M, 1.1M], iterations: 100}
