description: Graves's addition of 5 digits, over his 37 values of tau and without ACT.
extends: act_parity
base: {problem: addition}
evaluate:
  - {iterations: 20, examples: 10_000, checkpoint: last}
