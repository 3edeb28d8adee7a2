base: {problem: sudoku, data_source: easy, width: 4, max_iters: 2, batch_size: 4, epochs: 2}
search:
  space: {lr: {choice: [0.01, 0.02]}}
  samples: 2
  objective: {data_source: hard, data: 50, iterations: 4}
evaluate: [{data_source: hard, data: 55, iterations: 4}]
