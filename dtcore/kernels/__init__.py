"""Code that exists only for speed. Without it, results are the same but for rounding.

A net asks for it with one call: `fused` for convolutions, `resting` for a long test of them, and
`fused_block` for a transformer.

The gain over a plain loop has other sources too. The head runs only where it is read, a term of
weight 0 is skipped, and the recalled input is convolved once and not in every iteration.
"""

from dtcore.kernels.convolution import Conv, channels_last, fused, is_plain, resting, weights_fixed
from dtcore.kernels.encoder import fused_block

__all__ = ["Conv", "channels_last", "fused", "fused_block", "is_plain", "resting", "weights_fixed"]
