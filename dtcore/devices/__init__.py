"""Running on a CPU or a GPU: precision, random numbers and moving tensors."""
