"""Converting a state dict from the names and shapes of the authors' code."""

import re
from collections.abc import Mapping

from torch import Tensor

_BLOCKS = (
    (re.compile(r"recur_block\.\d\.(?=\d\.conv)"), "pairs.0."),
    (re.compile(r"feedforward_layers\.(\d+)\.0\."), r"pairs.\1."),
    (re.compile(r"projection\.0\."), "projection."),
)
_RECALL = ("recur_block.0.weight", "recall_layer.weight")


def from_upstream(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Return a state dict for `DeepThinking.load_state_dict`."""
    converted = {}
    for saved, weight in weights.items():
        name = saved.removeprefix("module.")  # Training on several GPUs adds it.
        kernel = weight.unsqueeze(2) if weight.dim() == 3 else weight
        if name in _RECALL:
            width = len(kernel)
            converted["recall.state.weight"] = kernel[:, :width]
            converted["recall.input.weight"] = kernel[:, width:]
            continue
        for pattern, replacement in _BLOCKS:
            name = pattern.sub(replacement, name)
        converted[name] = kernel
    return converted
