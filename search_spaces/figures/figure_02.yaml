# The paper gives no count of seeds: 3 is ours.
description: Recall and progressive loss on mazes, trained on 9x9.
base: {problem: mazes, data_source: official, precision: auto}
arms:
  FF: {model: feedforward, alpha: 0, epochs: 200, lr: 1e-4, lr_milestones: [175]}
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false}
  DT-Recall: {alpha: 0}
  DT-Recall-Prog: {}
baseline: DT
seeds: 3
evaluate:
  - {data: 13, iterations: 1000}
  - {data: 59, iterations: 1000}
