name: search_best
description: The winning settings of the search search.
seeds: [0]
arms:
  baseline:
    problem: sudoku
    data_source: easy
    train_data: 45
    train_examples: 12
    train_mix: []
    curriculum: false
    fresh_examples: false
    val_data: null
    val_iterations: null
    val_examples: null
    model: peers
    width: 4
    init_gain: 1.0
    init_from: null
    max_iters: 2
    method: null
    halting: none
    optimizer: muon
    lr: 0.02
    weight_decay: 0.05
    clip: 1.0
    scheduler: cosine
    lr_milestones: []
    lr_factor: 0.1
    lr_throttle: false
    warmup_epochs: 0
    warmup_updates: 50
    batch_size: 4
    epochs: 2
    ema: null
    precision: float32
    recompute: false
    augment: true
    label_smoothing: 0.0
    alpha: 0.5
    momentum: null
    evaluate:
    - {name: '55 blanks, of hard', data: 55, examples: 3, iterations: 4, rule: latest,
      checkpoint: best, data_source: hard}
    resources: {cpu: 1.0, gpu: auto, fast: true}
