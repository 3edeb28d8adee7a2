"""The spectral norm without an SVD, for which the CPU would have to wait on a GPU."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

SQUARINGS = 20
"""This many bring the error down to float32's, however close the top singular values are."""


def spectral_norm(plain: Callable[..., Tensor], conv: nn.Module, matrix: Tensor) -> Tensor:
    return norm_by_squaring(matrix) if matrix.is_cuda else plain(conv, matrix)


def norm_by_squaring(matrix: Tensor) -> Tensor:
    """A high power of the Gram matrix, scaled to a trace of 1, projects on its top eigenvector."""
    with torch.autocast(matrix.device.type, enabled=False):
        gram = matrix @ matrix.T
        power = gram.detach() / gram.detach().diagonal().sum()
        for _ in range(SQUARINGS):
            power = power @ power
            power = power / power.diagonal().sum()
        return (power * gram).sum().sqrt()
