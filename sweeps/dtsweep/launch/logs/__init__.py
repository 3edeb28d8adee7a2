"""Copying runs from the store to TensorBoard and W&B. `feed` finds what each has not had yet."""
