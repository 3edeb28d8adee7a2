"""The convolution that the built-in nets use. A string is an image of height 1."""

from torch import Tensor, nn
from torch.nn import functional

from dtcore.networks.fast_path_hook import has_fast_path


class Conv(nn.Conv2d):
    """A convolution of size 3, plus `added` if it is given, through a ReLU if `relu` is set."""

    def __init__(
        self, dimensions: int, inputs: int, outputs: int, *, relu: bool = False, bias: bool = False
    ) -> None:
        size, padding = ((1, 3), (0, 1)) if dimensions == 1 else ((3, 3), (1, 1))
        super().__init__(inputs, outputs, size, padding=padding, bias=bias)
        self.relu = relu

    def kernel(self) -> Tensor:
        return self.weight

    @has_fast_path
    def forward(self, image: Tensor, added: Tensor | None = None) -> Tensor:
        if image.dim() == 3 and self.kernel_size[0] == 1:  # Strings, as `Conv1d` takes them.
            image = image[:, :, None]
            return self.forward(image, None if added is None else added[:, :, None])[:, :, 0]
        return convolve(self.kernel(), self.bias, image, added, self.relu)


def convolve(
    kernel: Tensor, bias: Tensor | None, image: Tensor, added: Tensor | None, relu: bool
) -> Tensor:
    # cuDNN can fuse these three steps, but then turns a NaN into 0, which would hide a divergence.
    out = functional.conv2d(image, kernel, bias, padding=(kernel.shape[2] // 2, 1))
    out = out if added is None else out.add_(added)
    return out.relu_() if relu else out
