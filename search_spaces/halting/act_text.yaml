# First: dtsweep data import FILE --name text --problem text
# The size of the net and of the passages is ours.
description: The next byte of your text, over Graves's 37 values of tau and without ACT.
extends: act_parity
base: {problem: text, train_data: 500}
evaluate:
  - {iterations: 100, examples: 200, checkpoint: last}
