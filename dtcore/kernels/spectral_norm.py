"""The spectral norm without an SVD, which is slow on a CPU, and makes the CPU wait for a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dtcore.devices import fast_paths

FEWEST_ROWS = 48
"""On a CPU, the SVD of a smaller matrix is as quick."""
SQUARINGS = 20
"""This many bring the error down to float32's, however close the top singular values are."""


def spectral_norm(plain: Callable[..., Tensor], conv: nn.Module, matrix: Tensor) -> Tensor:
    is_large = len(matrix) >= FEWEST_ROWS and "products" not in fast_paths.switched_off
    return norm_by_squaring(matrix) if matrix.is_cuda or is_large else plain(conv, matrix)


def norm_by_squaring(matrix: Tensor) -> Tensor:
    """A high power of the Gram matrix, scaled to a trace of 1, projects on its top eigenvector."""
    with torch.autocast(matrix.device.type, enabled=False):
        gram = matrix @ matrix.T
        power = gram.detach() / gram.detach().diagonal().sum()
        for _ in range(SQUARINGS):
            power = power @ power
            power = power / power.diagonal().sum()
        return (power * gram).sum().sqrt()
