# The winner of record_sums_search. These seeds had no part in choosing it.
# Measured: all these 20 seeds score 100% on 512 bits, and the first three also do on 20 strings of
# 4,096. Of 20 other fresh seeds, one failed: 473266 scored 0.5%. So 39 of 40 succeed, which puts
# the true rate between 87% and 99.9%, with 95% confidence.
description: Sums, trained on 32 bits in under a minute a seed, and tested on 512.
base:
  problem: prefix_sums
  train_data: 32
  fresh_examples: true
  train_examples: 4000
  epochs: 16
  batch_size: 32
  width: 32
  init_gain: 1.192
  max_iters: 16
  label_smoothing: 0.1837
  optimizer: muon
  lr: 0.01108
  weight_decay: 0.1589
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
arms:
  DT-Recall-Prog: {}
seeds: [3001, 3002, 3003, 3004, 3005, 3006, 3007, 3008, 3009, 3010,
        3011, 3012, 3013, 3014, 3015, 3016, 3017, 3018, 3019, 3020]
evaluate:
  - {data: 512, iterations: 500, examples: 200}
