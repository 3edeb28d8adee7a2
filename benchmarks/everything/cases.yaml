# Each arm is a case, of which the second epoch and each test are timed. The arm "Trained" only
# supplies a net that solves its task, which some kinds of test need. No code was tuned on these sizes.
base: {optimizer: adam, lr: 1e-3, scheduler: constant, warmup_epochs: 0, warmup_updates: 0,
       lr_milestones: [], lr_throttle: false, epochs: 3}
arms:
  ACT, small:
    {problem: prefix_sums, halting: act, halting_bias: -2, tau: 1e-5, lr: 1e-4, train_data: 18, width: 28,
     max_iters: 20, batch_size: 25, train_examples: 500, evaluate: {data: 60, examples: 400, iterations: 40}}
  ACT, large:
    {problem: prefix_sums, halting: act, halting_bias: -2, tau: 1e-5, lr: 1e-4, train_data: 40, width: 176,
     max_iters: 20, batch_size: 50, train_examples: 125, evaluate: {data: 180, examples: 50, iterations: 40}}
  ACT on an LSTM, small:
    {problem: logic, halting: act, halting_bias: -1, train_data: 7, width: 112, max_iters: 12,
     batch_size: 20, train_examples: 400, evaluate: {examples: 900, iterations: 12}}
  ACT on an LSTM, large:
    {problem: addition, halting: act, halting_bias: -1, train_data: 4, width: 576, max_iters: 12,
     batch_size: 56, train_examples: 280, val_examples: 100, evaluate: {examples: 350, iterations: 12}}
  PonderNet, small:
    {problem: parity, model: gru, halting: ponder, halting_bias: -1, train_data: 28, width: 96, max_iters: 20,
     batch_size: 120, train_examples: 3600, evaluate: {examples: 15000, iterations: 40}}
  PonderNet, large:
    {problem: prefix_sums, halting: ponder, halting_bias: -1, train_data: 40, width: 176, max_iters: 20,
     batch_size: 50, train_examples: 125, evaluate: {data: 180, examples: 40, iterations: 40}}
  RNN, small:
    {problem: logic, model: rnn, train_data: 9, width: 112, batch_size: 20, train_examples: 3000,
     evaluate: {examples: 12000, iterations: 1}}
  GRU, large:
    {problem: sort, model: gru, train_data: 14, width: 576, batch_size: 56, train_examples: 280,
     val_examples: 100, evaluate: {examples: 700, iterations: 1}}
  LSTM, small:
    {problem: logic, model: lstm, train_data: 9, width: 112, batch_size: 20, train_examples: 3000,
     evaluate: {examples: 12000, iterations: 1}}
  LSTM, large:
    {problem: sort, model: lstm, train_data: 14, width: 576, batch_size: 56, train_examples: 280,
     val_examples: 100, evaluate: {examples: 700, iterations: 1}}
  dt_l, small:
    {problem: prefix_sums, model: dt_l, alpha: 0.5, train_data: 18, width: 28, max_iters: 10,
     batch_size: 25, train_examples: 500, evaluate: {data: 60, examples: 240, iterations: 30}}
  dt_l, large:
    {problem: mazes, model: dt_l, alpha: 0.5, train_data: 9, width: 96, max_iters: 7, batch_size: 6,
     train_examples: 15, evaluate: {data: 21, examples: 4, iterations: 16}}
  group_norm, small:
    {problem: prefix_sums, group_norm: true, alpha: 0.5, train_data: 18, width: 28, max_iters: 10,
     batch_size: 25, train_examples: 500, evaluate: {data: 60, examples: 240, iterations: 30}}
  group_norm, large:
    {problem: mazes, group_norm: true, alpha: 0.5, train_data: 9, width: 96, max_iters: 7, batch_size: 6,
     train_examples: 15, evaluate: {data: 21, examples: 4, iterations: 16}}
  carry, small:
    {problem: prefix_sums, method: unrolled, carry: true, segments: 3, train_data: 18, width: 28,
     max_iters: 5, batch_size: 25, train_examples: 1000, evaluate: {data: 60, examples: 240, iterations: 30}}
  carry, large:
    {problem: mazes, method: unrolled, carry: true, segments: 3, train_data: 9, width: 96, max_iters: 4,
     batch_size: 6, train_examples: 30, evaluate: {data: 21, examples: 4, iterations: 16}}
  Chess, small:
    {problem: chess, data_source: made_up, train_data: 160, width: 28, max_iters: 8, batch_size: 16,
     evaluate: {data: [1000, 1300], iterations: 16}}
  Chess, large:
    {problem: chess, data_source: made_up, train_data: 25, width: 224, max_iters: 7, batch_size: 10,
     evaluate: {data: [1000, 1030], iterations: 16}}
  peers, small:
    {problem: sudoku, data_source: made_up, width: 20, max_iters: 5, batch_size: 12, train_examples: 120,
     evaluate: [{examples: 90, iterations: 16}, {examples: 50, iterations: 10, restarts: 3}]}
  peers, large:
    {problem: sudoku, data_source: made_up, width: 64, max_iters: 5, batch_size: 20, train_examples: 50,
     evaluate: [{examples: 50, iterations: 16}, {examples: 30, iterations: 10, restarts: 3}]}
  Transformer, small:
    {problem: group_products, train_data: 10, width: 56, max_iters: 8, batch_size: 28,
     train_examples: 336, val_examples: 100, evaluate: {data: 36, examples: 180, iterations: 20}}
  Transformer, large:
    {problem: group_products, train_data: 140, width: 224, max_iters: 5, batch_size: 10,
     train_examples: 20, val_examples: 8, evaluate: {data: 280, examples: 10, iterations: 15}}
  TRM, small:
    {problem: group_products, model: trm, alpha: 0, train_data: 10, width: 56, cycles: 3, max_iters: 2,
     batch_size: 20, train_examples: 160, val_examples: 50, evaluate: {data: 36, examples: 70, iterations: 6}}
  TRM, large:
    {problem: sudoku, data_source: made_up, model: trm, alpha: 0, width: 224, layers: 2, cycles: 2,
     max_iters: 2, batch_size: 6, train_examples: 15, evaluate: {examples: 16, iterations: 4}}
  Own net, small:
    {problem: prefix_sums, model: "own_net:ConvGRU", alpha: 0.5, train_data: 18, width: 28, max_iters: 10,
     batch_size: 25, train_examples: 500, evaluate: {data: 60, examples: 240, iterations: 30}}
  Own net, large:
    {problem: mazes, model: "own_net:ConvGRU", alpha: 0.5, train_data: 9, width: 80, max_iters: 7,
     batch_size: 6, train_examples: 15, evaluate: {data: 21, examples: 4, iterations: 16}}
  Trained:
    problem: prefix_sums
    train_data: 12
    train_examples: 2000
    width: 48
    max_iters: 10
    alpha: 0.5
    init_gain: 1.5
    lr: 5e-3
    weight_decay: 1e-5
    batch_size: 20
    epochs: 12
    scheduler: step
    warmup_epochs: 2
    lr_milestones: [9]
    evaluate:
      - {name: "settled, small", rule: settled, data: 30, examples: 400, iterations: 60}
      - {name: "settled, large", rule: settled, data: 280, examples: 20, iterations: 280}
      - {name: "Restarts, small", restarts: 3, data: 30, examples: 90, iterations: 25}
      - {name: "Restarts, large", restarts: 3, data: 140, examples: 22, iterations: 90}
    probes:
      - {name: "alignment, small", kind: alignment, data: 30, examples: 90, iterations: 40}
      - {name: "alignment, large", kind: alignment, data: 180, examples: 18, iterations: 130}
      - {name: "bit_flip, small", kind: bit_flip, data: 22, examples: 28, after: 25, iterations: 60}
      - {name: "bit_flip, large", kind: bit_flip, data: 52, examples: 18, after: 50, iterations: 110}
      - {name: "perturb, small", kind: perturb, mode: zeros, data: 30, examples: 90, after: 30, iterations: 70}
      - {name: "perturb, large", kind: perturb, mode: zeros, data: 180, examples: 18, after: 130, iterations: 260}
      - {name: "convergence, small", kind: convergence, data: 30, examples: 90, iterations: 70}
      - {name: "convergence, large", kind: convergence, data: 180, examples: 18, iterations: 260}
