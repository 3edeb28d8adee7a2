description: The batch size on mazes, against alpha.
extends: figure_05
ablate: {batch_size: [25, 75]}
grid: {alpha: [0.01, 0.1]}
