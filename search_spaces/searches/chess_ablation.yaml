# First: dtsweep run chess_search
description: What progressive loss and recall each add to the winner of chess_search.
extends: results/sweeps/chess_search/best.yaml
arms:
  Progressive loss: {}
  No progressive loss: {alpha: 0}
grid: {recall: [true, false]}
