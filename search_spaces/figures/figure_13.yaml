description: Milestones and the throttle on mazes, against alpha.
extends: figure_12
ablate: {lr_milestones: [[35], [14, 30, 45]], lr_throttle: [false]}
