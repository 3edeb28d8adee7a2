description: Figures 8 to 11. One change at a time on sums.
extends: claims_sums_alpha
arms:
  Baseline: {}
  Lower rate: {lr: 0.0003}
  Higher rate: {lr: 0.03}
  Steeper decay: {lr_factor: 0.01}
  RAdam: {optimizer: radam}
  AdamW: {optimizer: adamw}
  SGD at a higher rate: {optimizer: sgd, lr: 0.03}
  SGD: {optimizer: sgd}
  SGD at a lower rate: {optimizer: sgd, lr: 0.0003}
  Cosine: {scheduler: cosine}
  Half the batch: {batch_size: 10}
  Larger batch: {batch_size: 30}
probes: []
