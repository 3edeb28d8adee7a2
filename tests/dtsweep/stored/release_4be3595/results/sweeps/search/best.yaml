name: search_best
description: The winning settings of the search search.
seeds: [1]
arms:
  baseline:
    problem: prefix_sums
    data_source: generated
    train_data: 4
    train_examples: 20
    train_mix: []
    curriculum: false
    fresh_examples: false
    val_data: null
    val_iterations: null
    val_examples: null
    model: dt
    width: 2
    init_gain: 1.0
    init_from: null
    max_iters: 2
    method: null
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
    ema: null
    precision: float32
    recompute: false
    patch_size: 1
    recall: true
    blocks: 2
    group_norm: false
    label_smoothing: 0.0
    alpha: 1.0
    beta1: null
    beta2: null
    evaluate:
    - {name: 7 bits, data: 7, examples: 6, iterations: 3, rule: latest, checkpoint: best,
      data_source: generated}
    resources: {cpu: 1.0, gpu: auto, fast: true}
