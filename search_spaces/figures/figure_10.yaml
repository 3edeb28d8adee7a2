description: Cosine annealing on sums, against alpha.
extends: figure_08
ablate: {scheduler: [cosine]}
