description: Figures 5 and 7 at a small size. Accuracy and alignment against alpha on mazes.
extends: study_mazes
arms: {baseline: {}}
grid: {alpha: [0.01, 0.2, 1]}
probes:
  - {kind: alignment, data: 7, iterations: 60, examples: 40}
