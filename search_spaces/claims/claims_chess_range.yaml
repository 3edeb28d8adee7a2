# Every range gets the same number of examples, so that only their difficulty differs.
description: Figure 14. The range of chess puzzles to train on.
extends: claims_chess
arms:
  Smaller range: {train_data: 80k}
  Larger range: {train_data: 160k}
evaluate:
  - {data: {next: 20k}, iterations: 16, examples: 2000}
  - {data: [200k, 220k], iterations: 16, examples: 2000}
probes: []
