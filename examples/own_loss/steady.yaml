# A short recipe without progressive loss, which not every seed extrapolates with.
description: Does a penalty on the state's change help a net to extrapolate?
extends: demo
base: {alpha: 0, width: 16, train_examples: 1000, train_mix: [4, 8], curriculum: true, epochs: 9}
arms:
  Plain: {}
  Steady: {method: steady:Steady, grid: {steadiness: [0.1, 1]}}
seeds: 8
evaluate:
  - {data: [32, 128], iterations: 100, examples: 100, metrics: [steady:least_confidence]}
