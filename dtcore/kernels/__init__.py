"""Code that exists only for speed: convolutions, CUDA graphs, precision and batching."""
