base: {width: 4, heads: 1, max_iters: 2, batch_size: 4, epochs: 2, method: unrolled}
arms:
  tokens:
    problem: arrays
    data_source: tokens
    model: transformer
  sudoku:
    problem: sudoku
    data_source: easy
    carry: true
    evaluate: [{data_source: hard, data: {from: 50, to: 55}, iterations: 4, restarts: 3}]
evaluate: [{data: 5, iterations: 4}]
