# The winner of record_sums_search, trained twice as long. These seeds had no part in choosing it.
description: Sums, trained on 32 bits in under a minute a seed, and tested on 512.
base:
  problem: prefix_sums
  train_data: 32
  fresh_examples: true
  train_examples: 4000
  epochs: 16
  batch_size: 32
  width: 32
  init_gain: 1.075
  max_iters: 19
  optimizer: muon
  lr: 0.01602
  weight_decay: 0.268
  scheduler: cosine
  warmup_epochs: 0
  warmup_updates: 100
arms:
  DT-Recall-Prog: {}
seeds: [2001, 2002, 2003, 2004, 2005, 2006, 2007, 2008, 2009, 2010,
        2011, 2012, 2013, 2014, 2015, 2016, 2017, 2018, 2019, 2020]
evaluate:
  - {data: 512, iterations: 500, examples: 200}
