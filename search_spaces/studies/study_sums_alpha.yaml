description: Figure 7 at a small size. Alignment against alpha on sums.
extends: study_sums_settings
ablate: {}
grid: {alpha: [0.1, 0.5, 1]}
probes:
  - {kind: alignment, data: 48, iterations: 200, examples: 100}
