description: Figure 7. Alignment against alpha on sums.
extends: claims_sums
arms:
  Alpha 1: {}
  Alpha 0.5: {alpha: 0.5}
  Alpha 0.1: {alpha: 0.1}
evaluate:
  - {data: 512, iterations: auto, examples: 40}
probes:
  - {kind: alignment, data: 512, iterations: 300, examples: 10}
