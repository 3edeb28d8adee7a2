# The recipe was chosen on seeds from 100. Measured: the looped net scores 99.9% on 16 bits, 94.4%
# on 24 and 52.3% on 48. The net of fixed depth guesses, but it does not learn its training sizes
# either.
description: Parity in the style of Fan et al., with an iteration for each bit, against a fixed depth.
base:
  problem: token_parity
  train_data: 12
  train_mix: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]
  epochs: 16
  width: 32
  heads: 8
  positions: none
  method: unrolled
arms:
  Fixed depth: {depth: fixed}
  Looped: {depth: size}
seeds: 5
evaluate:
  - {data: [16, 24, 48], examples: 200}
