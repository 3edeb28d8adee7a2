# The entries are scattered over the whole vector, so that training meets each of its places.
description: Parity of more bits than training saw, by a fixed count of steps, ACT and PonderNet.
base:
  problem: parity
  train_data: 8
  input_bits: 16
  scattered: true
  max_iters: 10
  lr: 1e-3
  epochs: 10
arms:
  # A halting unit with this bias never fires, so the net always takes as many steps as its cap.
  Fixed:
    halting: act
    halting_bias: -100
    tau: 0
    max_iters: 5
    evaluate: [{data: [8, 12, 16], iterations: 5, examples: 8000, checkpoint: last}]
  ACT: {halting: act, tau: 3e-3, halting_bias: -1}
  PonderNet: {halting: ponder, ponder_prior: 0.2}
seeds: 3
evaluate:
  - {data: [8, 12, 16], iterations: 10, examples: 8000, checkpoint: last}
