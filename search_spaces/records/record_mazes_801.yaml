# The test is long, but it costs nothing once a maze has converged.
# docs/performance.md has the result.
description: The recipe of record_mazes_201, trained on 9x9 and tested on 801x801.
extends: record_mazes_201
seeds: [7101, 7102, 7103]
evaluate:
  - {data: 201, iterations: 5000, examples: 10}
  - {data: 801, iterations: 60000, examples: 10}
