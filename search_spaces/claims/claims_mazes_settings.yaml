description: Figures 12 and 13. The batch size, milestones and the throttle on mazes.
extends: claims_mazes_alpha
arms:
  Baseline: {}
  Half the batch: {batch_size: 4}
  Larger batch: {batch_size: 12}
  Alpha 0.1 and half the batch: {alpha: 0.1, batch_size: 4}
  Alpha 0.1 and larger batch: {alpha: 0.1, batch_size: 12}
  One milestone: {lr_milestones: [8]}
  Three milestones: {lr_milestones: [3, 7, 11]}
  No throttle: {lr_throttle: false}
probes: []
