"""Running on a CPU or a GPU: precision, seeding, moving tensors, and the fast paths' switches."""
