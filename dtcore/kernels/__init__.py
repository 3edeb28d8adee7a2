"""Code that exists only for speed. Without it, results are the same but for rounding.

A net asks for it with one call, `fused`, or gets it by being made of `Conv`.
"""

from dtcore.kernels.convolution import Conv, channels_last, fused, is_plain, weights_fixed

__all__ = ["Conv", "channels_last", "fused", "is_plain", "weights_fixed"]
