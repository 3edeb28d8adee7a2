"""A recurrent net that takes one step on each token, as one call of the code behind `nn.LSTM`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dtcore.devices import fast_paths
from dtcore.kernels import products
from dtcore.kernels.plain_modules import are_plain_tensors, is_plain
from dtcore.methods import TokenByToken
from dtcore.networks.overriding import is_overridden
from dtcore.networks.recurrent import GRU, LSTM, Recurrent

_LAYERS: dict[type, Any] = {Recurrent: torch.rnn_tanh, GRU: torch.gru, LSTM: torch.lstm}


def read_tokens(
    plain: Callable[..., Any], method: TokenByToken, network: Any, inputs: Tensor
) -> Any:
    """The states between tokens are not returned, so this is not for a method that reads them."""
    if method._has_extra_terms or not _applies(network, inputs):
        return plain(method, network, inputs)
    (of_state,), of_input = network.state, network.input
    weights = [of_input.weight[:, : inputs.shape[1]].contiguous(), of_state.weight]
    weights += [of_input.bias + network.flag, of_state.bias]
    zeros = inputs.new_zeros(1, len(inputs), network.width)
    outputs = _LAYERS[type(network)](
        inputs.permute(2, 0, 1).contiguous(),
        (zeros, zeros) if isinstance(network, LSTM) else zeros,
        weights,
        has_biases=True,
        num_layers=1,
        dropout=0.0,
        train=torch.is_grad_enabled(),
        bidirectional=False,
        batch_first=False,
    )[0]
    logits = network.head(outputs).unflatten(2, (network.classes, -1))
    return [], logits.permute(1, 2, 0, 3).contiguous()


def _applies(network: Any, inputs: Tensor) -> bool:
    """torch has a fused LSTM. Its other layers only save Python's time, and multiply slowly."""
    return (
        type(network) in _LAYERS
        and "whole sequences" not in fast_paths.switched_off
        and not is_overridden(network)
        and all(
            is_plain(layer, nn.Linear) for layer in (network.input, *network.state, network.head)
        )
        and are_plain_tensors(inputs, network.flag)
        and (isinstance(network, LSTM) or not products.pays(len(inputs), network.state[0].weight))
    )
