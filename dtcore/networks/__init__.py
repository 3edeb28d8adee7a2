"""The nets, one kind in each file."""

from dtcore.kernels import Conv
from dtcore.networks.base import Network
from dtcore.networks.deep_thinking import DeepThinking
from dtcore.networks.transformer import Transformer

__all__ = ["Conv", "DeepThinking", "Network", "Transformer"]
