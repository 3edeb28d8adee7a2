description: A looped transformer multiplies permutations, and goes on to far longer products.
base:
  problem: group_products
  group: s3
  train_data: 12
  train_mix: [2, 4, 6, 8, 10]
  curriculum: true
  method: unrolled
  depth: size
  head_start: 1
  window: 2
arms:
  Deep Thinking: {model: dt, width: 32}
  Looped: {}
  Looped, no recall: {recall: false}
seeds: 5
evaluate:
  - {data: [12, 32, 64, 128], examples: 100}
