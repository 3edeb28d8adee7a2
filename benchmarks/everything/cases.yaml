# Each arm is a case. Its second epoch and each of its tests are timed. The arm "Trained" only
# supplies a net that solves its task, which some kinds of test need.
base: {optimizer: adam, lr: 1e-3, scheduler: constant, warmup_epochs: 0, warmup_updates: 0,
       lr_milestones: [], epochs: 3}
arms:
  ACT, small:
    {problem: prefix_sums, halting: act, halting_bias: -2, train_data: 20, width: 24, max_iters: 20,
     batch_size: 30, train_examples: 750, evaluate: {data: 70, examples: 500, iterations: 40}}
  ACT, large:
    {problem: prefix_sums, halting: act, halting_bias: -2, train_data: 48, width: 160, max_iters: 20,
     batch_size: 60, train_examples: 150, evaluate: {data: 200, examples: 60, iterations: 40}}
  ACT on sequences, small:
    {problem: logic, halting: act, halting_bias: -1, train_data: 6, width: 96, max_iters: 12,
     batch_size: 16, train_examples: 480, evaluate: {examples: 1000, iterations: 12}}
  ACT on sequences, large:
    {problem: addition, halting: act, halting_bias: -1, train_data: 5, width: 640, max_iters: 12,
     batch_size: 48, train_examples: 240, val_examples: 100, evaluate: {examples: 300, iterations: 12}}
  PonderNet, small:
    {problem: parity, model: gru, halting: ponder, halting_bias: -1, train_data: 24, width: 80,
     max_iters: 20, batch_size: 100, train_examples: 4000, evaluate: {examples: 30000, iterations: 40}}
  PonderNet, large:
    {problem: prefix_sums, halting: ponder, halting_bias: -1, train_data: 48, width: 160, max_iters: 20,
     batch_size: 60, train_examples: 150, evaluate: {data: 200, examples: 60, iterations: 40}}
  RNN, small:
    {problem: logic, model: rnn, train_data: 8, width: 96, batch_size: 24, train_examples: 3600,
     evaluate: {examples: 20000, iterations: 1}}
  GRU, large:
    {problem: sort, model: gru, train_data: 12, width: 640, batch_size: 48, train_examples: 240,
     val_examples: 100, evaluate: {examples: 600, iterations: 1}}
  LSTM, small:
    {problem: logic, model: lstm, train_data: 8, width: 96, batch_size: 24, train_examples: 3600,
     evaluate: {examples: 20000, iterations: 1}}
  LSTM, large:
    {problem: sort, model: lstm, train_data: 12, width: 640, batch_size: 48, train_examples: 240,
     val_examples: 100, evaluate: {examples: 600, iterations: 1}}
  dt_l, small:
    {problem: prefix_sums, model: dt_l, alpha: 0.5, train_data: 20, width: 24, max_iters: 12,
     batch_size: 30, train_examples: 450, evaluate: {data: 70, examples: 200, iterations: 30}}
  dt_l, large:
    {problem: mazes, model: dt_l, alpha: 0.5, lr_throttle: false, train_data: 11, width: 80, max_iters: 8,
     batch_size: 6, train_examples: 15, evaluate: {data: 25, examples: 4, iterations: 20}}
  group_norm, small:
    {problem: prefix_sums, group_norm: true, alpha: 0.5, train_data: 20, width: 24, max_iters: 12,
     batch_size: 30, train_examples: 450, evaluate: {data: 70, examples: 200, iterations: 30}}
  group_norm, large:
    {problem: mazes, group_norm: true, alpha: 0.5, lr_throttle: false, train_data: 11, width: 80,
     max_iters: 8, batch_size: 6, train_examples: 15, evaluate: {data: 25, examples: 4, iterations: 20}}
  carry, small:
    {problem: prefix_sums, method: unrolled, carry: true, segments: 3, train_data: 20, width: 24,
     max_iters: 6, batch_size: 30, train_examples: 1200, evaluate: {data: 70, examples: 200, iterations: 30}}
  carry, large:
    {problem: mazes, method: unrolled, carry: true, segments: 3, lr_throttle: false, train_data: 11,
     width: 80, max_iters: 4, batch_size: 6, train_examples: 30,
     evaluate: {data: 25, examples: 4, iterations: 20}}
  Chess, small:
    {problem: chess, data_source: made_up, train_data: 150, width: 24, max_iters: 10, batch_size: 20,
     evaluate: {data: [1000, 1400], iterations: 15}}
  Chess, large:
    {problem: chess, data_source: made_up, train_data: 30, width: 192, max_iters: 8, batch_size: 12,
     evaluate: {data: [1000, 1040], iterations: 15}}
  peers, small:
    {problem: sudoku, data_source: made_up, width: 12, max_iters: 6, batch_size: 10, train_examples: 150,
     evaluate: [{examples: 100, iterations: 20}, {examples: 40, iterations: 12, restarts: 4}]}
  peers, large:
    {problem: sudoku, data_source: made_up, width: 56, max_iters: 6, batch_size: 24, train_examples: 60,
     evaluate: [{examples: 60, iterations: 20}, {examples: 24, iterations: 12, restarts: 4}]}
  Transformer, small:
    {problem: group_products, train_data: 14, width: 40, max_iters: 8, batch_size: 24,
     train_examples: 360, val_examples: 100, evaluate: {data: 40, examples: 200, iterations: 20}}
  Transformer, large:
    {problem: group_products, train_data: 150, width: 192, max_iters: 5, batch_size: 12,
     train_examples: 24, val_examples: 8, evaluate: {data: 300, examples: 12, iterations: 15}}
  TRM, small:
    {problem: group_products, model: trm, alpha: 0, train_data: 14, width: 40, cycles: 3, max_iters: 2,
     batch_size: 16, train_examples: 160, val_examples: 50, evaluate: {data: 40, examples: 80, iterations: 6}}
  TRM, large:
    {problem: sudoku, data_source: made_up, model: trm, alpha: 0, width: 192, layers: 2, cycles: 2,
     max_iters: 2, batch_size: 8, train_examples: 20, evaluate: {examples: 20, iterations: 4}}
  Own net, small:
    {problem: prefix_sums, model: "own_net:ConvGRU", alpha: 0.5, train_data: 20, width: 24, max_iters: 12,
     batch_size: 30, train_examples: 450, evaluate: {data: 70, examples: 200, iterations: 30}}
  Own net, large:
    {problem: mazes, model: "own_net:ConvGRU", alpha: 0.5, lr_throttle: false, train_data: 11, width: 64,
     max_iters: 8, batch_size: 6, train_examples: 15, evaluate: {data: 25, examples: 4, iterations: 20}}
  Trained:
    problem: prefix_sums
    train_data: 12
    train_examples: 2000
    width: 40
    max_iters: 10
    alpha: 0.5
    init_gain: 1.5
    lr: 6e-3
    weight_decay: 1e-5
    batch_size: 20
    epochs: 12
    scheduler: step
    warmup_epochs: 2
    lr_milestones: [9]
    evaluate:
      - {name: "settled, small", rule: settled, data: 28, examples: 300, iterations: 60}
      - {name: "settled, large", rule: settled, data: 300, examples: 20, iterations: 300}
      - {name: "Restarts, small", restarts: 4, data: 28, examples: 80, iterations: 25}
      - {name: "Restarts, large", restarts: 4, data: 150, examples: 20, iterations: 100}
    probes:
      - {name: "alignment, small", kind: alignment, data: 28, examples: 100, iterations: 40}
      - {name: "alignment, large", kind: alignment, data: 200, examples: 20, iterations: 150}
      - {name: "bit_flip, small", kind: bit_flip, data: 20, examples: 30, after: 25, iterations: 60}
      - {name: "bit_flip, large", kind: bit_flip, data: 56, examples: 16, after: 50, iterations: 110}
      - {name: "perturb, small", kind: perturb, mode: zeros, data: 28, examples: 100, after: 30, iterations: 70}
      - {name: "perturb, large", kind: perturb, mode: zeros, data: 200, examples: 20, after: 150, iterations: 300}
      - {name: "convergence, small", kind: convergence, data: 28, examples: 100, iterations: 70}
      - {name: "convergence, large", kind: convergence, data: 200, examples: 20, iterations: 300}
