# First: dtsweep run chess_search
description: What progressive loss, recall and depth in training each add to the winner of chess_search.
extends: results/sweeps/chess_search/best.yaml
arms:
  Winner: {}
  No progressive loss: {alpha: 0}
grid:
  recall: [true, false]
  max_iters: [4, 2]
