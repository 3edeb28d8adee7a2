# The paper's text names alpha 0.01, 0.1 and 0.2. The seeds are ours.
description: Alpha on mazes, tested on 59x59.
base: {problem: mazes, data_source: official, precision: auto}
grid: {alpha: [0.01, 0.1, 0.2]}
seeds: 3
evaluate:
  - {data: 59, iterations: 1000}
