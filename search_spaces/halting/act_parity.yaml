# Graves's sizes are each problem's defaults. The length of training and the test's size are ours.
description: Graves's parity of 64 bits, over his 37 values of tau and without ACT.
base: {problem: parity, precision: auto}
arms:
  no-ACT: {halting: none}
  ACT:
    halting: act
    grid:
      tau: [
        1e-4, 2e-4, 3e-4, 4e-4, 5e-4, 6e-4, 7e-4, 8e-4, 9e-4,
        1e-3, 2e-3, 3e-3, 4e-3, 5e-3, 6e-3, 7e-3, 8e-3, 9e-3,
        1e-2, 2e-2, 3e-2, 4e-2, 5e-2, 6e-2, 7e-2, 8e-2, 9e-2,
        1e-1, 2e-1, 3e-1, 4e-1, 5e-1, 6e-1, 7e-1, 8e-1, 9e-1,
        1,
      ]
seeds: 20
evaluate:  # Short examples are so few that training meets them all. As in the paper, they count.
  - {iterations: 100, examples: 10_000, checkpoint: last, allow_overlap: true}
