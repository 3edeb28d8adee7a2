name: search_best
description: The winning settings of the search search.
seeds: [1]
arms:
  baseline:
    problem: prefix_sums
    data_source: generated
    train_data: 4
    train_examples: 20
    fresh_examples: false
    model: dt
    recall: true
    width: 2
    group_norm: false
    patch_size: 1
    init_gain: 1.0
    max_iters: 2
    alpha: 1.0
    label_smoothing: 0.0
    halting: none
    optimizer: adam
    lr: 0.01896
    weight_decay: 0.0002
    clip: 1.0
    scheduler: step
    lr_milestones: []
    lr_factor: 0.1
    lr_throttle: false
    warmup_epochs: 0
    warmup_updates: 0
    batch_size: 8
    epochs: 2
    precision: float32
    recompute: false
    evaluate:
    - {name: 7 bits, data: 7, examples: 6, iterations: 3, rule: latest, checkpoint: best,
      data_source: generated}
    resources: {cpu: 1.0, gpu: auto}
