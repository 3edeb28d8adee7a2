description: The batch size on sums, against alpha.
extends: figure_08
ablate: {batch_size: [50, 150]}
