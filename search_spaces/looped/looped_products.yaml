# The recipe was chosen on seeds from 100. Measured on 128 elements: without recall the net scores
# 0% and does not learn its training sizes, and the Deep Thinking net has 61%, which is undecided.
# With group=a5, width=96, train_examples=16000 and batch_size=64, three seeds score 100%, 100% and
# 96%.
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
