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
