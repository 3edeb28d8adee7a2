description: Graves's addition of 5 digits, over his 37 values of tau and without ACT.
extends: act_parity
base: {problem: addition}
evaluate:  # Short examples are so few that training meets them all. As in the paper, they count.
  - {iterations: 20, examples: 10_000, checkpoint: last, allow_overlap: true}
