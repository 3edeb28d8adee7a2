# The recipe was chosen on seed 100.
# Measured: all 5 seeds score 100% on 128 bits, where they take 2.8 to 3.8 times as many steps as on
# 32. Seed 4003 has hardly learned to halt, and reaches the cap.
description: ACT that thinks longer on longer strings, because it waits for the last position.
extends: record_sums
base: {train_examples: 3200, epochs: 12, alpha: 0.9, halting: act, halting_bias: -3, tau: 1e-3}
arms:
  Least finished: {halting_reads: least}
seeds: [4001, 4002, 4003, 4004, 4005]
evaluate:
  - {data: [32, 64, 128], iterations: 100, examples: 200}
