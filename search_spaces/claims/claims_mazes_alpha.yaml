description: Figures 5 and 7. Accuracy and alignment against alpha on mazes.
extends: claims_mazes
arms:
  Alpha 0.01: {}
  Alpha 0.2: {alpha: 0.2}
  Alpha 1: {alpha: 1}
seeds: {start: 5, most: 6}
evaluate:
  - {data: 59, iterations: auto, examples: 20}
probes:
  - {kind: alignment, data: 29, iterations: 150, examples: 20}
