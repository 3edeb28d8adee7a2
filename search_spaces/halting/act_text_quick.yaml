# First: dtsweep data import FILE --name text --problem text
# Measured on 466 kB of Python's language reference: 2.87 bits a character with ACT, and 2.85
# without.
description: The next byte of your text, with ACT and without.
base:
  problem: text
  train_data: 40
  width: 96
  max_iters: 3
  lr: 5e-3
  batch_size: 32
  train_examples: 3200
  epochs: 5
arms:
  no-ACT: {halting: none}
  ACT: {halting: act, tau: 6e-3}
seeds: 3
evaluate:
  - {iterations: 3, examples: 1000, checkpoint: last}
