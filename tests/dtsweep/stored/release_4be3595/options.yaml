description: Every option of a test, and every kind of data.
base: {problem: prefix_sums, width: 2, max_iters: 2, epochs: 2, batch_size: 8, warmup_epochs: 0,
       lr_milestones: [], train_data: 4, train_examples: 20}
arms:
  sums:
    evaluate:
      - {data: 6, examples: 4}
      - {data: 6, iterations: 3, examples: 4, rule: settled, patience: 2, confidence: 0.5}
      - {data: 6, iterations: 3, examples: 4, rule: max_confidence, checkpoint: [1, last]}
      - {data: 6, iterations: 3, examples: 4, restarts: 2, noise: 0.1, noise_every: 2, choose: vote}
      - {data: 4, iterations: 3, examples: 4, allow_overlap: true, precision: trained}
      - {data: 8, iterations: {per_size: 0.5}, examples: 4, metrics: ones:ones}
    probes:
      - {kind: perturb, data: 6, iterations: 4, after: 2, examples: 4, scale: 0.5}
      - {kind: convergence, data: 6, iterations: 4, examples: 4}
  mazes:
    problem: mazes
    train_data: 5
    evaluate: {data: 7, iterations: 3, examples: 4, loops: 0.2}
  span:
    problem: sudoku
    data_source: boards
    train_data: 43
    train_examples: 10
    model: peers
    evaluate: {data: {from: 44, to: 45}, iterations: 3, examples: 4}
  window:
    problem: chess
    data_source: lichess
    train_data: 20
    evaluate: [{data: [30, 40], iterations: 3}, {data: {next: 5}, iterations: 3}]
