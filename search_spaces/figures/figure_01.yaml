# The paper gives no count of seeds: 3 is ours.
description: Recall and progressive loss on prefix sums, trained on 32 bits.
base: {problem: prefix_sums, data_source: official, precision: auto}
arms:
  FF: {model: feedforward, alpha: 0}
  DT: {recall: false, alpha: 0}
  DT-Prog: {recall: false}
  DT-Recall: {alpha: 0}
  DT-Recall-Prog: {}
baseline: DT
seeds: 3
evaluate:
  - {data: 48, iterations: 500}
  - {data: 512, iterations: 500}
